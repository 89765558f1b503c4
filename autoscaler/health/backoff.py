"""A cluster that fails to start a pool's runners gets a rest from that pool."""

from dataclasses import dataclass, replace

from autoscaler.model.timings import Timings, doubling

_LONGEST = 32  # times the first rest


@dataclass(frozen=True)
class Backoff:
    failures: int
    until: float
    cause: str


def after_failure(previous: Backoff | None, cause: str, now: float, timings: Timings) -> Backoff:
    if previous and now < previous.until:
        return previous  # runners of one batch fail together, and count once
    failures = previous.failures + 1 if previous else 1
    return Backoff(failures, now + doubling(timings.backoff, failures, most=_LONGEST), cause)


def after_success(previous: Backoff) -> Backoff:
    """The current rest stands, since a full cluster also has runners that work."""
    return replace(previous, failures=0)
