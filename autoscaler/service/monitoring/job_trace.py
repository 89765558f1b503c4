"""One job as a tree of spans."""

from collections.abc import Iterator, Sequence

from autoscaler.credits import cost_so_far
from autoscaler.fleet import Fleet
from autoscaler.model.jobs import Job, Step
from autoscaler.model.runners import Runner
from autoscaler.model.timings import Timings
from autoscaler.service.monitoring.attributes import RESULT, of_runner, run_result
from autoscaler.service.reports.money import money
from autoscaler.state.results import infra_failure_of, result_of
from autoscaler.telemetry.spans import Span, Trace

_FAULTS = ("failure", "timeout", "error")


def job_trace(
    job: Job,
    pool: str,
    runner: Runner | None,
    steps: Sequence[Step],
    fleet: Fleet,
    timings: Timings,
) -> Trace:
    created = job.created_at or job.heard_at
    end = job.completed_at or (runner and (runner.finished_at or runner.ended_at)) or job.heard_at
    # GitHub gives a start even to a job that was cancelled in the queue.
    started = (job.started_at or (runner and runner.started_at)) if job.runner_name else None
    result = run_result(result_of(runner, timings) if runner else job.conclusion)
    cause = infra_failure_of(runner, timings) if runner and result == "error" else None
    error = cause or _error(result)

    children = [Span("queued", created, started or end)]
    if runner and not runner.adopted:
        children += _birth(runner, fleet, since=created, until=started or end)
    if started:
        run = tuple(map(_step, steps))
        children.append(Span("run", started, end, {RESULT: result}, error, run))
    attributes = {
        "pool": pool,
        "cicd.pipeline.run.id": str(job.run_id),
        "cicd.pipeline.task.name": job.name,
        "cicd.pipeline.task.run.id": str(job.id),
        "cicd.pipeline.task.run.url.full": job.url,
        "cicd.worker.name": job.runner_name,
        "vcs.owner.name": job.repository.partition("/")[0],
        "vcs.repository.name": job.repository.partition("/")[2],
        RESULT: result,
        "error.type": error and result,
        **(of_runner(runner, fleet) if runner else {}),
        "account": runner.account if runner else None,
        "autoscaler.cost": money(cost_so_far(runner)) if runner else None,
    }
    return Trace(job.id, Span("job", created, end, attributes, error, children))


def _birth(runner: Runner, fleet: Fleet, since: float, until: float) -> Iterator[Span]:
    """A runner is not placed for one job, so only the part that this job waited for is shown."""

    def within(moment: float) -> float:
        return max(min(moment, until), since)

    facts, ready = of_runner(runner, fleet), runner.ready_at or until
    handed_over = min(runner.registered_at or ready, ready)
    passed_over = ", ".join(f"{name}: {why}" for name, why in runner.passed_over.items())
    decision = {**facts, "autoscaler.passed_over": passed_over}
    yield Span("placed", within(runner.placed_at), within(handed_over), decision)
    startup = {**facts, "autoscaler.runner.startup": round(ready - runner.placed_at, 3)}
    yield Span("pod start", within(handed_over), within(ready), startup)


def _step(step: Step) -> Span:
    result = run_result(step.conclusion)
    return Span(step.name, step.started_at, step.completed_at, {RESULT: result}, _error(result))


def _error(result: str) -> str | None:
    return result if result in _FAULTS else None
