"""What the operator says about a file whose own cells leave it open."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Spelling:
    """The `--dates` and `--decimal` options, for a file whose own cells are ambiguous."""

    dates: Literal["day-first", "month-first"] | None = None
    """How to read 01/03/2026."""
    decimal: Literal["point", "comma"] | None = None
    """How to read 1.234 and 1,234."""


AS_FOUND = Spelling()
