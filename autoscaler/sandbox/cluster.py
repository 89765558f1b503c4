"""A cluster in memory: its API server, ARC's controller and the runners' pods."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

import aiohttp

from autoscaler.model.clusters import (
    CONNECTING,
    ClusterError,
    ClusterRefusedError,
    ClusterView,
    Phase,
    Placeholder,
    Sighting,
)
from autoscaler.model.runners import Runner
from autoscaler.sandbox.arc_client import ArcCallError, ArcClient

T = TypeVar("T")

_RETRY_SECONDS = 0.2
_MOST_PENDING = 10_000


@dataclass
class _Object:
    sighting: Sighting
    gateway_url: str
    github_id: int = 0
    finalized: asyncio.Event = field(default_factory=asyncio.Event)
    deleted: asyncio.Event = field(default_factory=asyncio.Event)


class SimulatedCluster:
    """`work` is the runner program. The public attributes may be changed while it runs."""

    def __init__(self, work: Callable[[str], Awaitable[None]], boot_seconds: float = 0) -> None:
        self.boot_seconds = boot_seconds
        self.pod_fate: Phase | None = None
        """What becomes of new pods instead of running, such as UNSCHEDULABLE or OUTDATED."""
        self.hangs = False
        """Writes never return."""
        self.templates: dict[tuple[str, str], str | None] = {}
        self.tokens: dict[str, str] = {}
        self.lifetimes: dict[str, tuple[float, float | None]] = {}
        self._work = work
        self._outage: str | None = None
        self._placeholders: dict[str, Placeholder] = {}
        self._objects: dict[str, _Object] = {}
        self._created: asyncio.Queue[_Object] = asyncio.Queue(_MOST_PENDING)
        self._clients: dict[tuple[str, str], ArcClient] = {}
        self._changed: Callable[[], None] = lambda: None
        self._watched = False

    def cut_off(self, outage: str | None = "the API server did not answer") -> None:
        """The API server goes out of reach, or with None comes back. Running pods carry on."""
        self._outage = outage
        self._changed()

    # The ClusterAdapter protocol

    async def watch(self, changed: Callable[[], None]) -> None:
        self._changed, self._watched = changed, True
        changed()
        await asyncio.Event().wait()

    def view(self) -> ClusterView:
        if not self._watched:
            return CONNECTING
        if self._outage:
            return ClusterView(self._outage)
        runners = {name: item.sighting for name, item in self._objects.items()}
        return ClusterView(
            runners=runners, templates=dict(self.templates), placeholders=dict(self._placeholders)
        )

    async def create(self, runner: Runner, gateway_url: str) -> None:
        await self._reach()
        missing = f"there is no template for {runner.pool}"
        if flaw := self.templates.get((runner.namespace, runner.pool), missing):
            raise ClusterRefusedError(flaw)
        if runner.name not in self._objects:
            sighting = Sighting(runner.name, runner.namespace, runner.pool, runner.scale_set_id)
            item = self._objects[runner.name] = _Object(sighting, gateway_url)
            self.lifetimes[runner.name] = time.time(), None
            self._changed()
            await self._created.put(item)

    async def mark_busy(self, runner: Runner) -> None:
        await self._reach()
        if item := self._objects.get(runner.name):
            self._show(
                item,
                replace(
                    item.sighting,
                    marked_busy=True,
                    job_pod_placed=runner.name in self._placeholders,
                ),
            )

    async def delete(self, runner: Runner) -> None:
        await self._reach()
        if item := self._objects.get(runner.name):
            self._start_deleting(item)

    async def strip_finalizers(self, runner: Runner) -> None:
        await self._reach()
        if item := self._objects.get(runner.name):
            item.finalized.set()

    async def reserve(self, runner: Runner) -> None:
        await self._reach()
        if self.pod_fate is Phase.UNSCHEDULABLE:
            self._placeholders[runner.name] = Placeholder(runner.namespace, None, "simulated")
        else:
            self._placeholders[runner.name] = Placeholder(runner.namespace, "node")
        self._changed()

    async def release(self, namespace: str, runner_name: str) -> None:
        await self._reach()
        self._placeholders.pop(runner_name, None)
        self._changed()

    async def write_gateway_token(self, namespace: str, token: str) -> None:
        await self._reach()
        self.tokens[namespace] = token

    async def _reach(self) -> None:
        while self.hangs:
            await asyncio.sleep(_RETRY_SECONDS)
        if self._outage:
            raise ClusterError(self._outage)

    # ARC's controller and the kubelet

    async def run(self) -> None:
        async with aiohttp.ClientSession() as session, asyncio.TaskGroup() as tasks:
            while True:
                tasks.create_task(self._reconcile(session, await self._created.get()))

    async def _reconcile(self, session: aiohttp.ClientSession, item: _Object) -> None:
        async with asyncio.TaskGroup() as tasks:
            pod = tasks.create_task(self._run_pod(session, item))
            await item.deleted.wait()
            finalizer = tasks.create_task(self._deregister(session, item))
            await item.finalized.wait()
            finalizer.cancel()
            pod.cancel()
        name = item.sighting.name
        del self._objects[name]
        self.lifetimes[name] = self.lifetimes[name][0], time.time()
        self._changed()

    async def _deregister(self, session: aiohttp.ClientSession, item: _Object) -> None:
        """The pod stays for as long as GitHub says that it has a job."""
        while not await self._persist(session, item, lambda arc: arc.remove(item.github_id)):
            await asyncio.sleep(_RETRY_SECONDS)
        item.finalized.set()

    async def _run_pod(self, session: aiohttp.ClientSession, item: _Object) -> None:
        name, scale_set_id = item.sighting.name, item.sighting.scale_set_id
        item.github_id, config = await self._persist(
            session, item, lambda arc: arc.register(scale_set_id, name)
        )
        self._show(item, replace(item.sighting, registered=True, has_pod=True))
        await asyncio.sleep(self.boot_seconds)
        await self._while_cut_off()
        if self.pod_fate:
            self._show(item, replace(item.sighting, phase=self.pod_fate, detail="simulated"))
        else:
            self._show(item, replace(item.sighting, phase=Phase.RUNNING))
            await self._work(config)
            self._show(item, replace(item.sighting, phase=Phase.SUCCEEDED, ended_at=time.time()))
        if item.sighting.phase is Phase.SUCCEEDED:  # ARC keeps the other ended ones
            self._start_deleting(item)

    async def _persist(
        self,
        session: aiohttp.ClientSession,
        item: _Object,
        call: Callable[[ArcClient], Awaitable[T]],
    ) -> T:
        while True:
            await self._while_cut_off()
            key = item.gateway_url, self.tokens.get(item.sighting.namespace, "")
            if key not in self._clients:
                self._clients[key] = ArcClient(session, *key)
            with suppress(ArcCallError):
                return await call(self._clients[key])
            await asyncio.sleep(_RETRY_SECONDS)

    async def _while_cut_off(self) -> None:
        """Without its API server, neither ARC nor a kubelet does anything new."""
        while self._outage:
            await asyncio.sleep(_RETRY_SECONDS)

    def _start_deleting(self, item: _Object) -> None:
        item.deleted.set()
        self._show(item, replace(item.sighting, deleting=True))

    def _show(self, item: _Object, sighting: Sighting) -> None:
        item.sighting = sighting
        self._changed()
