"""Compares a new template's failure rates with the old one's, allowing for chance."""

from collections.abc import Iterator
from math import exp, lgamma
from typing import NamedTuple

from autoscaler.model.rollouts import RunnerCounts

_MIN_FAILURES = 3
_CHANCE = 0.001  # the test runs after every job, so the usual 5% would be met by chance
_TOLERANCE = 0.01
_ASSUMED_SUCCESSES = 20  # so that a template with no predecessor is held to something


class FailureRate(NamedTuple):
    """A number of failures out of a number of attempts."""

    failed: int
    of: int

    @property
    def share(self) -> float:
        return self.failed / self.of if self.of else 0


class RateComparison(NamedTuple):
    """One failure rate of a new template, beside that of the template it replaces."""

    what: str
    new: FailureRate
    old: FailureRate

    @property
    def clearly_worse(self) -> bool:
        old = FailureRate(self.old.failed, self.old.of + _ASSUMED_SUCCESSES)
        suspect = self.new.failed >= _MIN_FAILURES and not self.no_worse
        return suspect and _chance_of(self.new, old) < _CHANCE

    @property
    def no_worse(self) -> bool:
        """Whether the new rate is within tolerance of the old.

        The old template is counted with one more failure, since a short record proves little.
        """
        allowed = (self.old.failed + 1) / (self.old.of + _ASSUMED_SUCCESSES) + _TOLERANCE
        return self.new.share <= max(allowed, self.old.share)

    def __str__(self) -> str:
        new, old = self.new, self.old
        return f"{new.failed} of {new.of} {self.what}, against {old.failed} of {old.of} before"


def comparisons(new: RunnerCounts, old: RunnerCounts) -> Iterator[RateComparison]:
    def starts(evidence: RunnerCounts) -> FailureRate:
        return FailureRate(evidence.failed_starts, evidence.failed_starts + evidence.started)

    yield RateComparison("runners failed to start", starts(new), starts(old))
    lost = FailureRate(new.lost_jobs, new.jobs), FailureRate(old.lost_jobs, old.jobs)
    yield RateComparison("jobs were lost to the infrastructure", *lost)


def _chance_of(new: FailureRate, old: FailureRate) -> float:
    """Returns the chance of so many new failures if both rates were equal (Fisher's exact test)."""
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
