"""Verifies an image from the results of a promotion stage's own jobs."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from autoscaler.model.rollouts import Rollout, RunnerCounts
from autoscaler.model.runners import RetireReason
from autoscaler.rollouts.evidence import comparisons

_MAX_JOBS_FACTOR = 10  # after this multiple of `min_jobs`, no more are steered to the stage


class Verdict(StrEnum):
    """The outcome of verifying an image. The values are part of the public API."""

    PASSED = "passed"
    PENDING = "pending"
    FAILED = "failed"


class Verification(NamedTuple):
    """A stage's verdict on an image, with its reason and the counts behind it."""

    verdict: Verdict
    reason: str
    evidence: RunnerCounts
    baseline: RunnerCounts
    needs_jobs: bool = False


def verify(
    image: str, rollouts: Mapping[str, Rollout | None], min_jobs: int, excused: frozenset[str]
) -> Verification:
    """Verifies an image on a stage, given each cluster's rollout.

    The `excused` clusters take no jobs at present, so they are not waited for.
    """
    having = {name: r for name, r in rollouts.items() if r and r.current.image == image}
    new = sum((r.current.evidence for r in having.values()), RunnerCounts())
    old = sum((r.last_good.evidence for r in having.values() if r.last_good), RunnerCounts())

    def answer(verdict: Verdict, reason: str, *, needs_jobs: bool = False) -> Verification:
        return Verification(verdict, reason, new, old, needs_jobs)

    for name, rollout in having.items():
        failure = rollout.blame
        if rollout.current.refused_once and (
            failure is None or failure.fault is RetireReason.OUTDATED
        ):
            continue
        if failure:
            return answer(Verdict.FAILED, f"on {name}, {failure.reason}")
        if rollout.current.obsolete:
            return answer(Verdict.FAILED, f"on {name}, GitHub refuses its runner as obsolete")
    compared = list(comparisons(new, old))
    if worse := next((c for c in compared if c.clearly_worse), None):
        return answer(Verdict.FAILED, str(worse))
    if refused := next((name for name, r in having.items() if r.current.obsolete), None):
        reason = f"on {refused}, GitHub has refused its runner once, and the next one must tell"
        return answer(Verdict.PENDING, reason, needs_jobs=True)
    if lacking := sorted(rollouts.keys() - having.keys() - (excused if having else set())):
        return answer(Verdict.PENDING, f"it has not reached {', '.join(lacking[:5])}")
    if new.jobs < min_jobs:
        reason = f"{new.jobs} of the {min_jobs} jobs that are needed have ended on it"
        return answer(Verdict.PENDING, reason, needs_jobs=new.started < min_jobs)
    if inconclusive := next((c for c in compared if not c.no_worse), None):
        more = new.started < _MAX_JOBS_FACTOR * min_jobs
        return answer(Verdict.PENDING, f"more jobs must tell: {inconclusive}", needs_jobs=more)
    return answer(Verdict.PASSED, "; ".join(map(str, compared)))
