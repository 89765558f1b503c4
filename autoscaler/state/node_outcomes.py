"""Turns a runner's record into the work or the outcome that the fault detector compares."""

from autoscaler.health.work import Ending, Outcome, Work, logical_branch
from autoscaler.model.jobs import Job, Result
from autoscaler.model.runners import SUSPECT_ENDS, RetireReason, Runner, RunnerState
from autoscaler.model.timings import Timings
from autoscaler.state.results import infra_failure_of, is_over_limit, result_of

_ENDINGS = {
    Result.SUCCESS: Ending.PASSED,
    Result.FAILURE: Ending.FAILED,
    Result.INFRASTRUCTURE: Ending.LOST,
}
_FAILED_STARTS = SUSPECT_ENDS | {
    RetireReason.IMAGE_PULL,
    RetireReason.NEVER_STARTED,
    RetireReason.FAILED,
}


def running_work(runner: Runner, job: Job | None, *, owned: bool) -> Work | None:
    running = runner.state is RunnerState.BUSY and not (runner.conclusion or runner.infra_failure)
    return _work_of(runner, job, owned) if running else None


def outcome_of(
    runner: Runner, job: Job | None, timings: Timings, now: float, *, owned: bool
) -> Outcome | None:
    """Returns None until the runner has ended, and if its end says nothing about the node."""
    detail: str | None
    if is_over_limit(runner):
        return None
    if runner.retire_reason in _FAILED_STARTS:
        ending, detail = Ending.NOT_STARTED, runner.detail or runner.retire_reason
    elif runner.counted and (result := result_of(runner, timings)) in _ENDINGS:
        ending, detail = _ENDINGS[result], infra_failure_of(runner, timings)
    else:
        return None
    return work.end(ending, now, detail) if (work := _work_of(runner, job, owned)) else None


def _work_of(runner: Runner, job: Job | None, owned: bool) -> Work | None:
    if not runner.host:
        return None
    key = job.key if job else runner.job_key
    return Work(
        runner.cluster,
        runner.host,
        runner.pool,
        began=runner.started_at or runner.placed_at,
        template=runner.template,
        repository=key.repository if key else "",
        workflow=job.workflow if job else "",
        name=key.name if key else "",
        branch=logical_branch(job.head_branch) if job else "",
        commit=(job and job.head_sha) or f"run {key.run_id if key else 0}",
        job_id=runner.job_id,
        url=job.url if job else None,
        owned=owned,
    )
