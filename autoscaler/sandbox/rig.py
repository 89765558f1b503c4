"""The real service, wired to a simulated GitHub and simulated clusters."""

import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp

from autoscaler.fleet import Fleet
from autoscaler.fleet.addresses import parse_scope
from autoscaler.fleet.schema import Hub
from autoscaler.github.actions import Actions
from autoscaler.github.rest import Rest
from autoscaler.model.timings import Timings
from autoscaler.sandbox.cluster import SimulatedCluster
from autoscaler.sandbox.github import SimulatedGitHub
from autoscaler.service.app import Listeners, Service
from autoscaler.service.fleet_file import FleetSource
from autoscaler.service.settings import Address
from autoscaler.service.tasks import background
from autoscaler.service.workforce import Outside
from autoscaler.store import Store

LOOPBACK = "127.0.0.1"
_DEADLINE = aiohttp.ClientTimeout(total=30)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def redirected(fleet: Fleet, github: SimulatedGitHub, hub: Address) -> Fleet:
    """The fleet with both of its addresses replaced, so that neither is ever contacted."""
    scope = fleet.github.model_copy(update={"url": parse_scope(github.url)})
    return fleet.model_copy(update={"github": scope, "hub": Hub(url=hub.url)})


@asynccontextmanager
async def simulated_clusters(
    fleet: Fleet, github: SimulatedGitHub, boot_seconds: float = 0
) -> AsyncIterator[dict[str, SimulatedCluster]]:
    """One for each of the fleet's clusters, with its templates applied."""
    clusters = {name: SimulatedCluster(github.world.work, boot_seconds) for name in fleet.clusters}
    for name, spec in fleet.clusters.items():
        clusters[name].templates = {(spec.namespace, pool): None for pool in spec.pools}
    async with background({name: cluster.run for name, cluster in clusters.items()}):
        yield clusters


@dataclass(frozen=True)
class RunningService:
    public: Address
    admin: Address
    session: aiohttp.ClientSession

    async def get(self, path: str) -> Any:
        async with self.session.get(f"{self.admin.url}/api/v1/{path}") as response:
            response.raise_for_status()
            return await response.json()


@asynccontextmanager
async def running_service(
    source: FleetSource,
    store: Store,
    github: SimulatedGitHub,
    clusters: dict[str, SimulatedCluster],
    public: Address,
    timings: Timings,
) -> AsyncIterator[RunningService]:
    groups = github.world.groups
    groups.setdefault(source.fleet.github.runner_group.casefold(), len(groups) + 1)
    github.hook.url = f"{public.url}/webhook"
    async with AsyncExitStack() as stack:
        actions = Actions(Rest(parse_scope(github.url), github.tokens.personal))
        stack.push_async_callback(actions.close)
        outside = Outside(actions, lambda address: clusters[address.name])
        listeners = Listeners(public, Address(LOOPBACK, 0), [github.hook.secret])
        service = Service(source, store, outside, listeners, timings)
        _, admin = await stack.enter_async_context(service.listening())
        await stack.enter_async_context(background({"service": service.run}))
        session = await stack.enter_async_context(aiohttp.ClientSession(timeout=_DEADLINE))
        yield RunningService(public, admin, session)
