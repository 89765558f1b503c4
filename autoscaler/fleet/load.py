"""Read a fleet file, and report everything that is wrong with it at once."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from autoscaler.errors import UserError
from autoscaler.fleet import checks, findings
from autoscaler.fleet.problems import Finding, FleetError, Problem
from autoscaler.fleet.schema import Fleet
from autoscaler.fleet.source import parse

MAX_FILE_BYTES = 4 * 1024**2


@dataclass(frozen=True)
class Report:
    fleet: Fleet | None
    """None if any problem is an error."""
    problems: tuple[Problem, ...]

    def require(self) -> Fleet:
        if self.fleet is None:
            raise FleetError(self.problems)
        return self.fleet


def load_fleet(path: Path) -> Fleet:
    return check_fleet(read_source(path), str(path)).require()


def read_source(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        fix = "Check the path, or start a fleet file with 'autoscaler init'."
        raise UserError(f"cannot read {path}: {error.strerror}. {fix}") from None
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{path} is over 4 MiB, too large for a fleet file. Check the path.")
    return content


def check_fleet(content: bytes, file: str) -> Report:
    try:
        source = parse(content, file)
    except FleetError as error:
        return Report(None, error.problems)
    if not isinstance(source.data, dict):
        finding = Finding((), "the file holds no fleet", "Start one with 'autoscaler init'.")
        return Report(None, (source.locate(finding),))

    # Top-level `x-` keys are a place for anchors, as in Compose files.
    data = {key: value for key, value in source.data.items() if not key.startswith("x-")}
    found = list(checks.errors(data))
    try:
        fleet = Fleet.model_validate(data)
    except ValidationError as error:
        fleet = None
        found += findings.explain(error)
    if fleet is None or found or source.problems:
        return Report(None, _once_each([*source.problems, *map(source.locate, found)]))
    return Report(fleet, _once_each(list(map(source.locate, checks.warnings(fleet)))))


def _once_each(problems: list[Problem]) -> tuple[Problem, ...]:
    """A mistake inside an anchor is met at every alias, yet there is one line to mend."""
    unique: dict[tuple[int, str, str], Problem] = {}
    for problem in sorted(problems):
        unique.setdefault((problem.line, problem.key.rpartition(".")[2], problem.message), problem)
    return tuple(unique.values())
