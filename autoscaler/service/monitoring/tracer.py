"""Send each job's trace, once, when the job is over. An observer also measures the job then."""

import asyncio
import time
from contextlib import suppress

from autoscaler.cancellation import stop_if_cancelled
from autoscaler.model.timings import Timings
from autoscaler.service.config.fleet_file import FleetSource
from autoscaler.service.monitoring.error_guard import ErrorGuard
from autoscaler.service.monitoring.job_times import note_observed
from autoscaler.service.monitoring.job_trace import job_trace
from autoscaler.store import Store, StoreError
from autoscaler.telemetry import Telemetry

_MAX_WAITING = 20_000


class Tracer:
    """The task that builds and sends the traces of jobs that have ended."""

    def __init__(
        self,
        source: FleetSource,
        store: Store,
        telemetry: Telemetry,
        timings: Timings,
        *,
        observing: bool,
    ) -> None:
        self._source, self._store, self._timings = source, store, timings
        self._send, self._meter, self._observing = telemetry.send_trace, telemetry.meter, observing
        self._wanted = observing or self._send is not None
        self._error_guard = ErrorGuard("a job has no trace")
        self._due: dict[int, float] = {}

    def tell_of(self, job_id: int, after: float = 0) -> None:
        if self._wanted and len(self._due) < _MAX_WAITING:
            self._due[job_id] = time.monotonic() + after

    async def run(self) -> None:
        while self._wanted:
            await asyncio.sleep(self._timings.tick)
            now = time.monotonic()
            with suppress(StoreError):  # they stay due
                for job_id in [job_id for job_id, due in self._due.items() if due <= now]:
                    await self._trace(job_id)
                    del self._due[job_id]
            stop_if_cancelled()

    async def _trace(self, job_id: int) -> None:
        fleet, jobs = self._source.fleet, self._store.jobs
        if (record := await jobs.get(job_id)) is None or record.job.conclusion == "skipped":
            return
        job, runner = record.job, record.runner
        pools = [runner.pool] if runner else fleet.pools_serving(job.labels, job.repository)
        if not pools or (steps := await jobs.claim_steps(job_id)) is None:
            return
        with self._error_guard:
            if self._observing and job.runner_name:
                note_observed(self._meter, job, pools[0], fleet)
            if self._send:
                self._send(job_trace(job, pools[0], runner, steps, fleet, self._timings))
