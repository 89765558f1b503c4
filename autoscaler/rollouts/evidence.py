"""Whether a new template does worse than the old, or has only been unlucky."""

from collections.abc import Iterator
from math import exp, lgamma
from typing import NamedTuple

from autoscaler.model.rollouts import RunnerCounts

_MIN_FAILURES = 3
_CHANCE = 0.001  # it is asked after every job, so a usual 5% would soon be met by luck
_TOLERANCE = 0.01
_ASSUMED_SUCCESSES = 20  # so that a template with no predecessor is held to something


class Rate(NamedTuple):
    failed: int
    of: int

    @property
    def share(self) -> float:
        return self.failed / self.of if self.of else 0


class Comparison(NamedTuple):
    what: str
    new: Rate
    old: Rate

    @property
    def clearly_worse(self) -> bool:
        old = Rate(self.old.failed, self.old.of + _ASSUMED_SUCCESSES)
        suspect = self.new.failed >= _MIN_FAILURES and not self.no_worse
        return suspect and _chance_of(self.new, old) < _CHANCE

    @property
    def no_worse(self) -> bool:
        """The old one is allowed one more failure, since a short record proves little."""
        allowed = (self.old.failed + 1) / (self.old.of + _ASSUMED_SUCCESSES) + _TOLERANCE
        return self.new.share <= max(allowed, self.old.share)

    def __str__(self) -> str:
        new, old = self.new, self.old
        return f"{new.failed} of {new.of} {self.what}, against {old.failed} of {old.of} before"


def comparisons(new: RunnerCounts, old: RunnerCounts) -> Iterator[Comparison]:
    def starts(evidence: RunnerCounts) -> Rate:
        return Rate(evidence.failed_starts, evidence.failed_starts + evidence.started)

    yield Comparison("runners failed to start", starts(new), starts(old))
    lost = Rate(new.lost_jobs, new.jobs), Rate(old.lost_jobs, old.jobs)
    yield Comparison("jobs were lost to the infrastructure", *lost)


def _chance_of(new: Rate, old: Rate) -> float:
    """That so many of all failures fall to the new one, were both alike: Fisher's exact test."""
    failed, everything = (
        new.failed + old.failed,
        _log_choose(new.of + old.of, new.failed + old.failed),
    )
    return sum(
        exp(_log_choose(new.of, count) + _log_choose(old.of, failed - count) - everything)
        for count in range(new.failed, min(failed, new.of) + 1)
    )


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
