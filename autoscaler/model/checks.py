"""The result of one of `doctor`'s checks."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    """One finding of `doctor`, with its fix if it did not pass."""

    subject: str
    name: str
    result: Literal["ok", "warning", "failed"]
    detail: str
    fix: str | None = None


@dataclass(frozen=True)
class Examiner:
    """Makes the checks of one subject."""

    subject: str

    def ok(self, name: str, detail: str) -> Check:
        return Check(self.subject, name, "ok", detail)

    def warning(self, name: str, detail: object, fix: str) -> Check:
        return Check(self.subject, name, "warning", str(detail), fix)

    def failed(self, name: str, detail: object, fix: str) -> Check:
        return Check(self.subject, name, "failed", str(detail), fix)
