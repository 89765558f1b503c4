"""How long a pool's jobs last, as far as anyone can know beforehand."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil, log2

GITHUB_DEFAULT_TIMEOUT_SECONDS = 6 * 3600
ENOUGH_JOBS = 200

_RUNGS_PER_DOUBLING = 4
_DOUBT_JOBS = 30
"""With this many seen, a long job is taken to last twice as long as any of them."""
_FREAKS = 2
"""So many jobs beyond the default timeout are taken to have hung, and say nothing of others."""


@dataclass(frozen=True, slots=True)
class Durations:
    """In seconds. The defaults are for a pool that nothing is known of."""

    long: float = GITHUB_DEFAULT_TIMEOUT_SECONDS
    """All but one job in 200 end within it."""
    usual: float = 0
    """Nine in ten of those seen did."""


def rung_of(seconds: float) -> int:
    return ceil(_RUNGS_PER_DOUBLING * log2(max(seconds, 1)))


def durations_of(finished: Mapping[int, int], oldest_running: float = 0) -> Durations:
    """From the numbers of finished jobs on each rung."""
    jobs = {2 ** (rung / _RUNGS_PER_DOUBLING): count for rung, count in finished.items()}
    overlong = {s: count for s, count in jobs.items() if s > GITHUB_DEFAULT_TIMEOUT_SECONDS}
    if sum(overlong.values()) <= _FREAKS:
        jobs = {seconds: count for seconds, count in jobs.items() if seconds not in overlong}
    if not (count := sum(jobs.values())):
        return Durations()
    long, usual = _quantile(jobs, 1 - 1 / ENOUGH_JOBS), _quantile(jobs, 0.9)
    if count >= ENOUGH_JOBS:
        return Durations(long, usual)
    ceiling = max(long, GITHUB_DEFAULT_TIMEOUT_SECONDS)
    # Short jobs end first, so they say nothing while another has run as long as they did.
    outlasted = rung_of(oldest_running) >= rung_of(long) - 1
    return Durations(
        ceiling if outlasted else min(long * (1 + _DOUBT_JOBS / count), ceiling), usual
    )


def _quantile(jobs: Mapping[float, int], share: float) -> float:
    ahead = share * sum(jobs.values())
    for seconds in sorted(jobs):
        if (ahead := ahead - jobs[seconds]) <= 0:
            return seconds
    return max(jobs)
