"""Whether one mistake in the code could explain two failures."""

from autoscaler.health.outcomes import around
from autoscaler.health.witnesses import Witnesses
from autoscaler.health.work import Ending, Outcome

_SEARCHED = 120


def are_kin(failure: Outcome, other: Outcome, witnesses: Witnesses) -> bool:
    """Of one commit; or of one job, or one suite on one branch, that did not pass meanwhile."""
    if other.ending is not failure.ending or other.repository != failure.repository:
        return False
    named = failure.branch and other.branch  # by a webhook, without which the commit is unknown
    if failure.commit == other.commit or (
        not named and _overlaps(failure, other.began, other.ended)
    ):
        return True
    same_branch = failure.branch == other.branch
    if failure.job == other.job:
        runs = witnesses.runs(failure, _SEARCHED)
    elif same_branch and failure.suite == other.suite:  # with fail-fast, any job may be first
        runs = around(witnesses.outcomes.of_pool(failure), failure, _SEARCHED)
    else:
        return False
    began, ended = min(failure.began, other.began), max(failure.ended, other.ended)
    return not any(
        run.ending is Ending.PASSED
        and _overlaps(run, began, ended)
        and (run.repository, run.suite) == (failure.repository, failure.suite)
        and (run.branch == failure.branch or not same_branch)
        for run in runs
    )


def _overlaps(outcome: Outcome, began: float, ended: float) -> bool:
    return outcome.ended >= began and outcome.began <= ended
