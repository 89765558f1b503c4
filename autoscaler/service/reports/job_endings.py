"""Explains why a job that ran on one of our runners ended badly, and what would help."""

from autoscaler.fleet import Fleet
from autoscaler.model.jobs import Result
from autoscaler.model.runners import Runner
from autoscaler.model.terminations import Termination, TerminationReason
from autoscaler.model.timings import Timings
from autoscaler.state.results import infra_failure_of, result_of

_JOB_CONTAINER = "job"  # the container hooks' name for it; the pod's others are services
_NO_JOB_POD = (
    " No pod was seen for it: the container hooks make none for a job without 'container:', "
    "and Pod Security refuses one whose service maps a port of the node."
)
_NO_JOB_POD_FIX = (
    "Give the job a 'container:'. Under a service's 'ports:' write 5432, not 5432:5432, or drop "
    "'ports:'; services are on localhost."
)


def describe_ending(runner: Runner, fleet: Fleet, timings: Timings) -> tuple[str, str | None]:
    """A sentence to add to the job's summary, if there is more to say than GitHub does."""
    result, termination = result_of(runner, timings), runner.termination
    if result is Result.INFRASTRUCTURE:
        return (
            f" It was lost to the infrastructure: {infra_failure_of(runner, timings)}",
            "Run the job again.",
        )
    if result is not Result.FAILURE:
        return "", None
    if termination:
        out_of_memory = termination.reason is TerminationReason.OUT_OF_MEMORY
        what = "ran out of memory" if out_of_memory else "used more disk than its limit"
        fix = f"Raise {limit_key(runner.pool, termination, fleet)}, or make the job use less."
        return f" It {what}: {termination}", fix
    if runner.awaits_job_pod and not (runner.unseen_end or runner.adopted):
        return _NO_JOB_POD, _NO_JOB_POD_FIX
    return "", None


def limit_key(pool: str, termination: Termination, fleet: Fleet) -> str:
    """The key of the fleet file that sets the limit which a pod passed."""
    out_of_memory = termination.reason is TerminationReason.OUT_OF_MEMORY
    if termination.in_job_pod:
        is_service = out_of_memory and termination.container != _JOB_CONTAINER
        key = "service_resources" if is_service else "resources"
    elif pool in fleet.pools and fleet.pools[pool].has_job_pod:
        key = "runner_resources"
    else:
        key = "resources"
    return f"pools.{pool}.{key}.{'memory' if out_of_memory else 'ephemeral-storage'}"
