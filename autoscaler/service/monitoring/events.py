"""What happens to runners and jobs, as logs and metrics.

Nothing is told until the pass that learnt it is stored. Only one leader can store it, so a
repeated webhook or a change of leader counts nothing twice.
"""

import logging
from collections.abc import Callable
from functools import partial

from autoscaler.fleet import Fleet
from autoscaler.model.changes import Changes
from autoscaler.model.jobs import Job, JobState
from autoscaler.model.runners import CLUSTER_FAULTS, SUSPECT_ENDS, RetireReason, Runner, RunnerState
from autoscaler.model.timings import Timings
from autoscaler.service.monitoring.attributes import of_runner, place, run_result
from autoscaler.service.monitoring.error_guard import ErrorGuard
from autoscaler.service.monitoring.job_times import note_wait
from autoscaler.service.monitoring.tracer import Tracer
from autoscaler.state.fleet_state import FleetState
from autoscaler.state.results import infra_failure_of, result_of
from autoscaler.telemetry import catalogue
from autoscaler.telemetry.meter import MetricRecorder

log = logging.getLogger(__name__)

_UNSURE = (
    None,
    RetireReason.VANISHED,
)  # a quick job's runner can be gone before GitHub tells of it


class EventRecorder:
    """Emits logs and metrics for changes of the fleet's state. It is rebuilt when that is
    reloaded.
    """

    def __init__(
        self, fleet_state: FleetState, meter: MetricRecorder, tracer: Tracer, timings: Timings
    ) -> None:
        self._fleet_state, self._meter, self._tracer, self._timings = (
            fleet_state,
            meter,
            tracer,
            timings,
        )
        self._error_guard = ErrorGuard("an event went unmeasured")
        self._stored = dict(fleet_state.runners)
        self._completed: dict[str, Job] = {}
        """By runner, until its result is counted."""
        self._untold: list[Callable[[Fleet], None]] = []

    def on_job(self, job: Job) -> None:
        """Call this before the state has the job, since the state shows whether it is new."""
        runner = self._fleet_state.runners.get(job.runner_name or "")
        over = job.state is JobState.COMPLETED
        if runner and runner.job_id is None:
            self._untold.append(partial(self._job_started, job, runner))
        if over and runner and not runner.counted:
            self._completed[runner.name] = job
        elif over:
            self._untold.append(lambda fleet: self._tracer.tell_of(job.id))

    def on_changes(self, changes: Changes, fleet: Fleet) -> None:
        untold, self._untold = self._untold, []
        for tell in untold:
            with self._error_guard:
                tell(fleet)
        for name, runner in changes.runners.items():
            with self._error_guard:
                self._compare(self._stored.get(name), runner, fleet)
            self._stored[name] = runner
        for name in changes.forgotten:
            self._stored.pop(name, None)
            self._completed.pop(name, None)

    def _compare(self, before: Runner | None, runner: Runner, fleet: Fleet) -> None:
        offer = (*place(fleet, runner.cluster), runner.pool)
        if before is None:
            if not runner.adopted:
                self._meter.add(catalogue.RUNNERS_PLACED, 1, *offer)
                skipped = ", ".join(f"{name} ({why})" for name, why in runner.passed_over.items())
                where = runner.cluster + (skipped and f", not {skipped}")
                _log(logging.INFO, runner, fleet, f"placed {runner.name} on {where}")
            return
        if runner.ready_at and not before.ready_at and not runner.adopted:
            self._meter.observe(
                catalogue.RUNNER_STARTUP, runner.ready_at - runner.placed_at, *offer
            )
        if runner.retire_reason not in _UNSURE and before.retire_reason in _UNSURE:
            self._meter.add(catalogue.RUNNERS_RETIRED, 1, *offer, str(runner.retire_reason))
        if runner.counted and not before.counted:
            self._job_ended(runner, fleet)
        if runner.state is before.state:
            return
        if runner.state is RunnerState.RETIRING:
            level = (
                logging.WARNING
                if runner.retire_reason in CLUSTER_FAULTS | SUSPECT_ENDS
                else logging.INFO
            )
            why = f"{runner.retire_reason} {runner.detail or ''}"
            _log(level, runner, fleet, f"retiring {runner.name}: {why}")
        else:
            _log(logging.DEBUG, runner, fleet, f"{runner.name} is {runner.state}")

    def _job_started(self, job: Job, runner: Runner, fleet: Fleet) -> None:
        note_wait(self._meter, job, runner.pool)
        _log(logging.INFO, runner, fleet, f"job {job.id} started on {runner.name}", job.id)

    def _job_ended(self, runner: Runner, fleet: Fleet) -> None:
        job, result = self._completed.pop(runner.name, None), result_of(runner, self._timings)
        start = (job and job.started_at) or runner.started_at
        if start and runner.finished_at:
            series = (*place(fleet, runner.cluster), runner.pool, run_result(result))
            self._meter.observe(catalogue.JOB_DURATION, runner.finished_at - start, *series)
        subject = f"job {runner.job_id}" if runner.job_id else "a job"
        if result == "infrastructure":
            why = infra_failure_of(runner, self._timings)
            _log(logging.WARNING, runner, fleet, f"{subject} was lost on {runner.name}: {why}")
        else:
            _log(logging.INFO, runner, fleet, f"{subject} ended on {runner.name}: {result}")
        if runner.job_id:  # its steps come with its last webhook, which may be on its way
            self._tracer.tell_of(runner.job_id, after=0 if job else self._timings.silence)


def _log(level: int, runner: Runner, fleet: Fleet, message: str, job_id: int | None = None) -> None:
    if log.isEnabledFor(level):
        extra = {"job_id": job_id or runner.job_id, "attributes": of_runner(runner, fleet)}
        log.log(level, "%s", message, extra=extra)
