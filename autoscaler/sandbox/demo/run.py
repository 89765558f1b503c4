"""`autoscaler demo`: a burst of jobs, and one cluster failing in the middle of it."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from autoscaler.api.status import Status
from autoscaler.sandbox.demo.environment import DemoEnvironment
from autoscaler.sandbox.demo.history import charged_in
from autoscaler.sandbox.demo.jobs import queue_job
from autoscaler.service.reports.money import money

_BURST_SECONDS = 10
_JOB_SECONDS = (1.0, 3.0)
_OUTAGE = (4, 9)  # seconds into the burst
_FRAME_SECONDS = 0.25
_STALL_SECONDS = 8
"""If no job runs or ends for this long, the remaining ones never will."""


@dataclass
class Frame:
    """The demo's progress at one moment, for display."""

    jobs: int
    store: str
    seconds: float = 0
    completed: int = 0
    runners_created: int = 0
    clusters: dict[str, int] = field(default_factory=dict)
    """The number of jobs that each cluster has run."""
    waits: list[float] = field(default_factory=list)
    events: list[str] = field(default_factory=list)
    status: Status = field(init=False)
    """The service's status report, with each account's `charged` reduced to this run's."""


async def play_burst(demo: DemoEnvironment, jobs: int, show: Callable[[Frame], None]) -> Frame:
    return await _Burst(demo, Frame(jobs, demo.redis_name)).play(show)


class _Burst:
    def __init__(self, demo: DemoEnvironment, frame: Frame) -> None:
        self._demo, self._frame = demo, frame
        self._clusters, self._service = demo.clusters, demo.service
        self._charged_before = charged_in(demo.past)
        self._began = time.monotonic()

    async def play(self, show: Callable[[Frame], None]) -> Frame:
        self._frame.status = Status(**await self._service.get("status"))
        self._began = time.monotonic()
        async with asyncio.TaskGroup() as tasks:
            script = [tasks.create_task(self._burst()), tasks.create_task(self._outage())]
            progressed_at = time.monotonic()
            while time.monotonic() - progressed_at < _STALL_SECONDS:
                await asyncio.sleep(_FRAME_SECONDS)
                await self._update()
                show(self._frame)
                if not all(task.done() for task in script) or self._under_way():
                    progressed_at = time.monotonic()
                elif self._frame.completed == self._frame.jobs:
                    break
        return self._frame

    def _under_way(self) -> bool:
        return any(
            pool.runners.total > pool.runners.idle
            or (pool.waiting and pool.waiting.reason == "registration_limit")
            for pool in self._frame.status.pools
        )

    async def _burst(self) -> None:
        """Queues the jobs, spread over the pools in proportion to their capacity."""
        rng, count = random.Random(1), self._frame.jobs
        room = {pool.name: min(pool.capacity or 0, 300) for pool in self._frame.status.pools}
        self._note(f"{count} jobs arrive over {_BURST_SECONDS} s")
        for index, pool in enumerate(rng.choices(list(room), list(room.values()), k=count)):
            await asyncio.sleep(self._began + index / count * _BURST_SECONDS - time.monotonic())
            queue_job(self._demo, pool, rng.uniform(*_JOB_SECONDS), rng)

    async def _outage(self) -> None:
        if len(self._clusters) < 2:
            return
        name = list(self._clusters)[1]
        await asyncio.sleep(_OUTAGE[0])
        self._clusters[name].cut_off()
        self._note(f"{name} fails: its busy runners carry on, and its waiting ones move")
        await asyncio.sleep(_OUTAGE[1] - _OUTAGE[0])
        self._clusters[name].cut_off(None)
        self._note(f"{name} is back")

    async def _update(self) -> None:
        frame = self._frame
        jobs = [job for github in self._demo.githubs.values() for job in github.world.jobs.values()]
        homes = {runner: name for name, c in self._clusters.items() for runner in c.lifetimes}
        ran = Counter(homes[j.runner.name] for j in jobs if j.runner and j.conclusion == "success")
        frame.seconds = time.monotonic() - self._began
        frame.completed, frame.runners_created = ran.total(), len(homes)
        frame.clusters = {name: ran[name] for name in self._clusters}
        frame.waits = sorted(job.started_at - job.created_at for job in jobs if job.started_at)
        frame.status = Status(**await self._service.get("status"))
        for account in frame.status.accounts:
            account.charged = money(account.charged - self._charged_before[account.name])

    def _note(self, event: str) -> None:
        self._frame.events.append(f"{time.monotonic() - self._began:4.1f} s  {event}")
