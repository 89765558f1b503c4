"""`autoscaler demo`: a burst of jobs, and one cluster failing in the middle of it."""

import asyncio
import random
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoscaler.errors import UserError
from autoscaler.fleet import Fleet
from autoscaler.fleet.schema import Target
from autoscaler.model.timings import Timings
from autoscaler.sandbox import rig
from autoscaler.sandbox.cluster import SimulatedCluster
from autoscaler.sandbox.github import Quirks, SimulatedGitHub, simulated_github
from autoscaler.service.fleet_file import FleetSource
from autoscaler.service.settings import Address
from autoscaler.store import Store
from autoscaler.store.connection import connect
from autoscaler.store.private_server import find_server, private_server

Json = dict[str, Any]

SPEED = 15
"""How many times shorter than in production every wait is."""

_BURST_SECONDS = 10
_JOB_SECONDS = (1.0, 3.0)
_BOOT_SECONDS = 0.6
_OUTAGE = (4, 9)  # seconds into the burst
_FRAME_SECONDS = 0.25
_STALL_SECONDS = 8
"""With no job running or ending for this long, the rest never will."""


@dataclass
class Frame:
    """The demo at one moment."""

    jobs: int
    store: str
    seconds: float = 0
    completed: int = 0
    runners_created: int = 0
    clusters: dict[str, int] = field(default_factory=dict)
    """Jobs run."""
    waits: list[float] = field(default_factory=list)
    events: list[str] = field(default_factory=list)
    status: Json = field(default_factory=dict)


async def run_demo(fleet: Fleet, jobs: int, show: Callable[[Frame], None]) -> Frame:
    timings = Timings().faster(SPEED)
    hub = Address(rig.LOOPBACK, rig.free_port())
    async with AsyncExitStack() as stack:
        store, store_name = await stack.enter_async_context(_scratch_store())
        githubs = {
            name: await stack.enter_async_context(_github_for(target, number))
            for number, (name, target) in enumerate(fleet.targets.items())
        }
        fleet = _hastened(rig.redirected(fleet, githubs, hub))
        clusters = await stack.enter_async_context(
            rig.simulated_clusters(fleet, githubs, _BOOT_SECONDS)
        )
        service = await stack.enter_async_context(
            rig.running_service(FleetSource(fleet), store, githubs, clusters, hub, timings)
        )
        return await _Show(fleet, githubs, clusters, service, Frame(jobs, store_name)).play(show)


def _github_for(target: Target, number: int) -> AbstractAsyncContextManager[SimulatedGitHub]:
    quirks = Quirks(poll_seconds=50 / SPEED, registration_window_seconds=300 / SPEED)
    quirks.registration_limit = target.registrations_per_5_minutes
    return simulated_github(quirks, target.url.name, first_job_id=number * 10**6 + 1)


def _hastened(fleet: Fleet) -> Fleet:
    waits = {k: v / SPEED for k, v in fleet.scheduling if k.endswith("_timeout")}
    return fleet.model_copy(update={"scheduling": fleet.scheduling.model_copy(update=waits)})


@asynccontextmanager
async def _scratch_store() -> AsyncIterator[tuple[Store, str]]:
    """Never AUTOSCALER_REDIS_URL, which may be production's."""
    async with AsyncExitStack() as stack:
        if program := find_server():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            server = await stack.enter_async_context(private_server(folder))
            store, name = Store(connect(server.url)), Path(program).name
        else:
            store, name = _fake_store(), "fakeredis"
        stack.push_async_callback(store.close)
        yield store, name


def _fake_store() -> Store:
    try:
        from fakeredis import FakeAsyncRedis
    except ImportError:
        raise UserError(
            "the demo needs valkey-server or redis-server on PATH, or else "
            "the fakeredis[lua] package. Install one of them."
        ) from None
    return Store(FakeAsyncRedis(decode_responses=True, protocol=2))


class _Show:
    def __init__(
        self,
        fleet: Fleet,
        githubs: rig.GitHubs,
        clusters: dict[str, SimulatedCluster],
        service: rig.RunningService,
        frame: Frame,
    ) -> None:
        self._fleet, self._githubs, self._clusters = fleet, githubs, clusters
        self._service, self._frame = service, frame
        self._began = time.monotonic()

    async def play(self, show: Callable[[Frame], None]) -> Frame:
        self._frame.status = await self._service.get("status")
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
            any(count for state, count in pool["runners"].items() if state != "idle")
            or (pool["waiting"] or {}).get("reason") == "registration_limit"
            for pool in self._frame.status["pools"]
        )

    async def _burst(self) -> None:
        """Jobs ask for pools in proportion to the room that the fleet has for each."""
        chance, count = random.Random(1), self._frame.jobs
        room = {pool["name"]: min(pool["capacity"], 300) for pool in self._frame.status["pools"]}
        self._note(f"{count} jobs arrive over {_BURST_SECONDS} s")
        for index, pool in enumerate(chance.choices(list(room), list(room.values()), k=count)):
            await asyncio.sleep(self._began + index / count * _BURST_SECONDS - time.monotonic())
            world = self._githubs[self._fleet.pools[pool].github_target].world
            world.queue_job(self._fleet.labels_of(pool)[:1], chance.uniform(*_JOB_SECONDS))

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
        jobs = [job for github in self._githubs.values() for job in github.world.jobs.values()]
        homes = {runner: name for name, c in self._clusters.items() for runner in c.lifetimes}
        ran = Counter(homes[j.runner.name] for j in jobs if j.runner and j.conclusion == "success")
        frame.seconds = time.monotonic() - self._began
        frame.completed, frame.runners_created = ran.total(), len(homes)
        frame.clusters = {name: ran[name] for name in self._fleet.clusters}
        frame.waits = sorted(job.started_at - job.created_at for job in jobs if job.started_at)
        frame.status = await self._service.get("status")

    def _note(self, event: str) -> None:
        self._frame.events.append(f"{time.monotonic() - self._began:4.1f} s  {event}")
