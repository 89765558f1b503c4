"""Whether a job failed by its own doing or by the infrastructure's. GitHub calls both a failure."""

from autoscaler.model.jobs import Result
from autoscaler.model.runners import Runner, RunnerState
from autoscaler.model.timings import Timings

_RESULTS = {
    "success": Result.SUCCESS,
    "succeeded": Result.SUCCESS,
    "cancelled": Result.CANCELLED,
    "canceled": Result.CANCELLED,
    None: Result.UNKNOWN,
}


def result_of(runner: Runner, timings: Timings) -> Result:
    said = _RESULTS.get(runner.conclusion, Result.FAILURE)
    if said is Result.SUCCESS:
        return said
    if is_over_limit(runner):
        return Result.FAILURE
    return Result.INFRASTRUCTURE if infra_failure_of(runner, timings) else said


def is_over_limit(runner: Runner) -> bool:
    """Whether it used more memory or disk than its pool allows, which is no fault of its node."""
    return runner.termination is not None and runner.termination.is_over_limit


def infra_failure_of(runner: Runner, timings: Timings) -> str | None:
    """A runner that ends well tells GitHub first. One that dies is missed only minutes later."""
    if runner.termination:
        return None if is_over_limit(runner) else str(runner.termination)
    seen_to_go = runner.state is RunnerState.GONE and not runner.unseen_end
    if seen_to_go and (runner.finished_at or 0) - runner.state_since >= timings.silence:
        return runner.infra_failure or "its runner vanished"
    return runner.infra_failure
