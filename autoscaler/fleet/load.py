"""Read a fleet file, and report everything that is wrong with it at once."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from autoscaler.fleet import advice, checks, findings, limits
from autoscaler.fleet.expansion import expand, mistakes_as_written
from autoscaler.fleet.includes import Gatherer, Inputs, read_source
from autoscaler.fleet.inheritance import FREE_FORM
from autoscaler.fleet.overrides import typed
from autoscaler.fleet.problems import Finding, FleetError, Problem
from autoscaler.fleet.schema import Fleet
from autoscaler.fleet.tree import Map, Origin, as_map, locate, native


@dataclass(frozen=True)
class Report:
    """The result of checking a fleet file: the fleet if it is valid, and its errors and
    warnings."""

    fleet: Fleet | None
    """The fleet, or None if any problem is an error."""
    problems: tuple[Problem, ...]
    data: Map = field(default_factory=Map, repr=False)

    def require(self) -> Fleet:
        if self.fleet is None:
            raise FleetError(self.problems)
        return self.fleet

    def expanded(self) -> dict[str, Any]:
        """Return equivalent fleet data in which nothing is inherited, matched by a rule or
        derived."""
        fleet = self.require()
        data: dict[str, Any] = _plain(self.data)
        for name, cluster in data["clusters"].items():
            for pool, offer in cluster["pools"].items() if fleet.clusters[name].account else ():
                price = fleet.terms[pool][name].price_per_hour
                exact = str(float(price)) == f"{price}"
                offer["price_per_hour"] = float(price) if exact else _number_or_text(f"{price:f}")
        return data


def load_fleet(path: Path) -> Fleet:
    return check_fleet(read_source(path), str(path)).require()


def check_fleet(content: bytes, file: str, inputs: Inputs | None = None) -> Report:
    """Parse and validate a fleet file.

    Included files are looked up relative to `file`, and recorded in `inputs`.
    """
    gatherer, top = Gatherer(inputs or Inputs()), Origin(file, 1, ())
    written = gatherer.gather(content, Path(file))
    if not written and gatherer.problems:
        return Report(None, _once_each(gatherer.problems))
    if excesses := list(limits.as_written(written)):
        return Report(None, _once_each(locate(written, top, f) for f in excesses))
    expansion = expand(written)
    data = expansion.data
    if excesses := list(limits.as_expanded(data)):
        return Report(None, _once_each(locate(data, top, f) for f in excesses))

    fleet, found = None, list[Finding]()
    try:
        fleet = Fleet.model_validate(data)
    except ValidationError as error:
        found += findings.explain(error)
    as_written = list(mistakes_as_written(written))
    problems = [*gatherer.problems, *(locate(written, top, finding) for finding in as_written)]
    if gatherer.complete:
        mistakes = [*(finding.path for finding in (*found, *as_written)), *expansion.broken]
        if expansion.problems:  # a rule that matches nothing may have been meant for any pool
            mistakes += [("clusters", name, "offers") for name in data.get("clusters") or ()]
        found += checks.Draft(data, mistakes, as_map(written.get("pools"))).errors()
        found = [f for f in found if f.message != "missing" or f.path[:2] not in expansion.broken]
        problems += expansion.problems
    else:  # whatever seems missing may be in the file that could not be read
        found = [finding for finding in found if finding.message != "missing"]
    if fleet and not found and not problems:
        found += checks.clashes(fleet)
    if fleet is None or found or problems:
        return Report(None, _once_each([*problems, *(locate(data, top, f) for f in found)]))
    warnings = [*gatherer.warnings, *(locate(data, top, f) for f in advice.warnings(fleet))]
    return Report(fleet, _once_each(warnings), data)


def _plain(value: Any, key: str = "") -> Any:
    """Convert to plain data.

    Text becomes a number or a boolean only if that prints as the same text.
    """
    if key in FREE_FORM:
        return typed(value)
    if isinstance(value, dict):
        return {str(name): _plain(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return native(value) if value is None or json.dumps(native(value)) == value else str(value)


def _number_or_text(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _once_each(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    """Report each problem once, however many entries inherit or alias the line that has it."""
    unique: dict[tuple[str, int, str, str], Problem] = {}
    for problem in problems:
        last_key = problem.key.rpartition(".")[2]
        unique.setdefault((problem.file, problem.line, last_key, problem.message), problem)
    return tuple(sorted(unique.values()))
