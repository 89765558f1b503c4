"""The types that describe errors and warnings in a fleet file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from autoscaler.errors import UserError

KeyPath = tuple[str | int, ...]
Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class KeyProblem:
    """A problem identified by its key's path, before that key has been traced to a file and
    line."""

    path: KeyPath
    message: str
    fix: str
    severity: Severity = "error"


@dataclass(frozen=True, order=True)
class Problem:
    """An error or warning at a line of a fleet file, with a suggested fix."""

    file: str
    line: int
    key: str
    message: str
    fix: str
    severity: Severity = "error"

    def __str__(self) -> str:
        key = f"{self.key}: " if self.key else ""
        return f"{self.file}:{self.line}: {self.severity}: {key}{self.message}. {self.fix}"


class FleetError(UserError):
    """Raised for an invalid fleet file, with all of its problems."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = tuple(problems)


class BadValueError(ValueError):
    """Raised by a validator for an invalid value, with the cause and the fix as separate fields."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix


def dotted(path: KeyPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")
