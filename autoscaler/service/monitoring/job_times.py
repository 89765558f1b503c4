"""Records metrics from the times in a job's own webhooks."""

import logging

from autoscaler.fleet import Fleet
from autoscaler.model.jobs import Job
from autoscaler.service.monitoring.attributes import place, run_result
from autoscaler.telemetry import catalogue
from autoscaler.telemetry.meter import MetricRecorder

log = logging.getLogger(__name__)


def note_wait(meter: MetricRecorder, job: Job, pool: str) -> None:
    if job.created_at and job.started_at and not job.gated:
        meter.observe(catalogue.JOB_WAIT, job.started_at - job.created_at, pool)


def note_observed(meter: MetricRecorder, job: Job, pool: str, fleet: Fleet) -> None:
    """An observer measures the runners that it would replace."""
    note_wait(meter, job, pool)
    if job.started_at and job.completed_at:
        series = (*place(fleet, ""), pool, run_result(job.conclusion))
        meter.observe(catalogue.JOB_DURATION, job.completed_at - job.started_at, *series)
    log.info(
        "job %d ended on %s: %s", job.id, job.runner_name, job.conclusion, extra={"job_id": job.id}
    )
