"""What the service remembers of past demand, for forecasts and reserves."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

HISTORY_DAYS = 35


class PoolHour(NamedTuple):
    """The key under which a pool's runner time in one hour is counted."""

    hour: int
    """Since 1970."""
    pool: str


class PoolDuration(NamedTuple):
    """The key under which a pool's jobs of about one duration are counted."""

    week: int
    """Since 1970, in which the jobs ended."""
    pool: str
    rung: int
    """On a logarithmic ladder of durations."""


@dataclass(frozen=True)
class History:
    """The runner time and job durations of the last weeks."""

    work: Counter[PoolHour] = field(default_factory=Counter)
    """Runner time in milliseconds."""
    durations: Counter[PoolDuration] = field(default_factory=Counter)
    """Numbers of jobs."""

    def __bool__(self) -> bool:
        return bool(self.work or self.durations)
