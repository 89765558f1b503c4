"""How long a pool's jobs last, as far as anyone can know beforehand."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import ceil, log2, sqrt

GITHUB_DEFAULT_TIMEOUT_SECONDS = 6 * 3600
ENOUGH_JOBS = 30

_RUNGS_PER_DOUBLING = 4
_LONG = 0.995


@dataclass(frozen=True, slots=True)
class Durations:
    """In seconds. The defaults are for a pool that nothing is known of."""

    remaining: float = GITHUB_DEFAULT_TIMEOUT_SECONDS
    """What a job has ahead of it on average, be it new or caught at a random moment."""
    spread: float = 0
    longest: float = GITHUB_DEFAULT_TIMEOUT_SECONDS
    """All but one job in 200 end within it."""
    longest_seen: float = 0


def rung_of(seconds: float) -> int:
    return ceil(_RUNGS_PER_DOUBLING * log2(max(seconds, 1)))


def durations_of(finished: Mapping[int, int], ages: Iterable[float]) -> Durations:
    """From finished jobs by rung, and the ages of running ones.

    Short jobs finish first, so each running job counts too, as being halfway through.
    """
    rungs = Counter(finished) + Counter(rung_of(2 * age) for age in ages)
    jobs = {2 ** (rung / _RUNGS_PER_DOUBLING): count for rung, count in rungs.items()}
    seen = _quantile(jobs, _LONG)
    if sum(finished.values()) < ENOUGH_JOBS:
        jobs[GITHUB_DEFAULT_TIMEOUT_SECONDS] = 1
    count = sum(jobs.values())
    mean = sum(seconds * n for seconds, n in jobs.items()) / count
    square = sum(seconds**2 * n for seconds, n in jobs.items()) / count
    remaining = max(mean, square / (2 * mean))  # a random moment is likelier within a long job
    return Durations(remaining, sqrt(max(square - mean**2, 0)), _quantile(jobs, _LONG), seen)


def _quantile(jobs: Mapping[float, int], share: float) -> float:
    ahead = share * sum(jobs.values())
    for seconds in sorted(jobs):
        if (ahead := ahead - jobs[seconds]) <= 0:
            return seconds
    return 0
