"""Read a fleet file, and report everything that is wrong with it at once."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from autoscaler.fleet import advice, checks, findings, limits
from autoscaler.fleet.expansion import errors_before_expansion, expand
from autoscaler.fleet.includes import IncludeResolver, Inputs, read_source
from autoscaler.fleet.inheritance import FREE_FORM
from autoscaler.fleet.overrides import typed
from autoscaler.fleet.problems import FleetError, KeyProblem, Problem
from autoscaler.fleet.schema import Fleet
from autoscaler.fleet.tree import Map, Origin, as_map, locate, native


@dataclass(frozen=True)
class CheckResult:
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


def check_fleet(content: bytes, file: str, inputs: Inputs | None = None) -> CheckResult:
    """Parse and validate a fleet file.

    Included files are looked up relative to `file`, and recorded in `inputs`.
    """
    resolver, top = IncludeResolver(inputs or Inputs()), Origin(file, 1, ())
    written = resolver.gather(content, Path(file))
    if not written and resolver.problems:
        return CheckResult(None, _deduplicated(resolver.problems))
    if excesses := list(limits.as_written(written)):
        return CheckResult(None, _deduplicated(locate(written, top, f) for f in excesses))
    expansion = expand(written)
    data = expansion.data
    if excesses := list(limits.as_expanded(data)):
        return CheckResult(None, _deduplicated(locate(data, top, f) for f in excesses))

    fleet, found = None, list[KeyProblem]()
    try:
        fleet = Fleet.model_validate(data)
    except ValidationError as error:
        found += findings.explain(error)
    as_written = list(errors_before_expansion(written))
    problems = [*resolver.problems, *(locate(written, top, finding) for finding in as_written)]
    if resolver.complete:
        invalid_keys = [*(finding.path for finding in (*found, *as_written)), *expansion.broken]
        if expansion.problems:  # a rule that matches nothing may have been meant for any pool
            invalid_keys += [("clusters", name, "offers") for name in data.get("clusters") or ()]
        found += checks.PartialFleet(data, invalid_keys, as_map(written.get("pools"))).errors()
        found = [f for f in found if f.message != "missing" or f.path[:2] not in expansion.broken]
        problems += expansion.problems
    else:  # whatever seems missing may be in the file that could not be read
        found = [finding for finding in found if finding.message != "missing"]
    if fleet and not found and not problems:
        found += checks.conflicts(fleet)
    if fleet is None or found or problems:
        return CheckResult(None, _deduplicated([*problems, *(locate(data, top, f) for f in found)]))
    warnings = [*resolver.warnings, *(locate(data, top, f) for f in advice.warnings(fleet))]
    return CheckResult(fleet, _deduplicated(warnings), data)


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


def _deduplicated(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    """Report each problem once, however many entries inherit or alias the line that has it."""
    unique: dict[tuple[str, int, str, str], Problem] = {}
    for problem in problems:
        last_key = problem.key.rpartition(".")[2]
        unique.setdefault((problem.file, problem.line, last_key, problem.message), problem)
    return tuple(sorted(unique.values()))
