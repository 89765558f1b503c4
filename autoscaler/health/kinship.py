"""Whether one mistake in the code could explain two failures."""

from collections.abc import Sequence

from autoscaler.health.outcomes import around
from autoscaler.health.witnesses import Witnesses
from autoscaler.health.work import Ending, Outcome

_SEARCHED, _MOST_COMPARED = 120, 10
_ONE_PUSH_SECONDS = 120  # a stack of pull requests has a branch for each


def kin_among(failure: Outcome, others: Sequence[Outcome], witnesses: Witnesses) -> list[Outcome]:
    """Those of its push, and those of its job or branch's suite if that did not pass meanwhile."""
    kin, maybe = [], []
    for other in others:
        if other.ending is not failure.ending or other.repository != failure.repository:
            continue
        on_its_line = (other.branch, other.suite) == (failure.branch, failure.suite)
        if _are_one_push(failure, other):
            kin.append(other)
        elif other.job == failure.job or on_its_line:
            maybe.append(other)
    latest = maybe[-_MOST_COMPARED:]
    return kin + [other for other in latest if not _passed_between(failure, other, witnesses)]


def _are_one_push(failure: Outcome, other: Outcome) -> bool:
    if not (failure.branch and other.branch):  # with no webhook, the commit is unknown
        return failure.commit == other.commit or _overlaps(failure, other.began, other.ended)
    at_once = abs(failure.began - other.began) <= _ONE_PUSH_SECONDS
    return failure.commit == other.commit or (failure.job == other.job and at_once)


def _passed_between(failure: Outcome, other: Outcome, witnesses: Witnesses) -> bool:
    if failure.job == other.job:
        runs = witnesses.runs(failure, _SEARCHED)
    else:  # with fail-fast, any job of the suite may be the first to fail
        runs = around(witnesses.outcomes.of_pool(failure), failure, _SEARCHED)
    began, ended = min(failure.began, other.began), max(failure.ended, other.ended)
    return any(
        run.ending is Ending.PASSED
        and _overlaps(run, began, ended)
        and (run.repository, run.suite) == (failure.repository, failure.suite)
        and (run.branch == failure.branch or failure.branch != other.branch)
        for run in runs
    )


def _overlaps(outcome: Outcome, began: float, ended: float) -> bool:
    return outcome.ended >= began and outcome.began <= ended
