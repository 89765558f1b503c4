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
    return (
        Result.INFRASTRUCTURE if said is not Result.SUCCESS and mishap_of(runner, timings) else said
    )


def mishap_of(runner: Runner, timings: Timings) -> str | None:
    """A runner that ends well tells GitHub first. One that dies is missed only minutes later."""
    seen_to_go = runner.state is RunnerState.GONE and not runner.unseen_end
    if seen_to_go and (runner.finished_at or 0) - runner.state_since >= timings.silence:
        return runner.mishap or "its runner vanished"
    return runner.mishap
