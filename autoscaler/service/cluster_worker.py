"""All work on one cluster. Each has its own, so that a slow one delays no other."""

import asyncio
import logging
import secrets
import time
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from autoscaler.model.clusters import (
    CONNECTING,
    ENDED,
    ClusterAdapter,
    ClusterAddress,
    ClusterError,
    ClusterRefusedError,
    ClusterView,
)
from autoscaler.model.gateway import GatewayPass, token_digest
from autoscaler.model.runners import Runner, RunnerState
from autoscaler.model.timings import Timings
from autoscaler.service.errands import Errand, Errands
from autoscaler.service.inbox import Inbox
from autoscaler.service.tasks import supervise
from autoscaler.store import Store, StoreError

log = logging.getLogger(__name__)

_CONCURRENT_CALLS = 16


@dataclass(frozen=True)
class _Token:
    secret: str = field(repr=False)
    gateway_pass: GatewayPass
    made_at: float


class ClusterWorker:
    def __init__(
        self,
        address: ClusterAddress,
        adapter: ClusterAdapter,
        store: Store,
        inbox: Inbox,
        timings: Timings,
    ) -> None:
        self._address, self._adapter = address, adapter
        self._store, self._inbox, self._timings = store, inbox, timings
        passing = (ClusterError, StoreError)
        self._errands = Errands(
            f"cluster {address.name}", _CONCURRENT_CALLS, timings.retry, passing
        )
        self._tokens: dict[str, _Token] = {}
        self._gateway_problem = CONNECTING.problem

    async def run(self) -> None:
        watch = partial(self._adapter.watch, self._inbox.wake.set)
        await supervise({"watch": watch, "errands": self._errands.run, "tokens": self._keep_tokens})

    def view(self) -> ClusterView:
        return replace(self._adapter.view(), gateway_problem=self._gateway_problem)

    def act(
        self, runners: Iterable[Runner], view: ClusterView, gateway_url: str, now: float
    ) -> None:
        """Make the cluster match records that are already in Redis."""
        urgent: dict[Hashable, Errand] = {}
        creations: dict[Hashable, Errand] = {}
        for runner in runners if view.reachable else ():
            if (sighting := view.runners.get(runner.name)) is None:
                if runner.state is RunnerState.PLACED:
                    creations["create", runner.name] = partial(self._create, runner, gateway_url)
            elif runner.state is RunnerState.BUSY:
                if not sighting.marked_busy:
                    urgent["mark", runner.name] = partial(self._adapter.mark_busy, runner)
            elif not sighting.deleting and self._done_with(runner, sighting.phase in ENDED, now):
                urgent["delete", runner.name] = partial(self._adapter.delete, runner)
        self._errands.want(urgent | creations)

    def _done_with(self, runner: Runner, pod_ended: bool, now: float) -> bool:
        if runner.state is RunnerState.FINISHED:
            return pod_ended or now - runner.state_since >= self._timings.lingering
        return runner.state is RunnerState.RETIRING and (runner.deregistered or pod_ended)

    async def _create(self, runner: Runner, gateway_url: str) -> None:
        try:
            await self._adapter.create(runner, gateway_url)
        except ClusterRefusedError as error:
            detail = str(error)
            await self._inbox.deliver(
                lambda books, now: books.hear_rejection(runner.name, detail, now)
            )

    async def _keep_tokens(self) -> None:
        """Rewrites the token often, which mends a deleted Secret and an emptied Redis alike."""
        while True:
            if not self._adapter.view().reachable:
                await asyncio.sleep(self._timings.tick / 10)
                continue
            try:
                for namespace in self._address.namespaces:
                    await self._write_token(namespace)
                self._gateway_problem, pause = None, self._timings.token_rewrite
            except (ClusterError, StoreError) as error:
                # After a passing failure, the token that the cluster has is still good.
                if self._gateway_problem or isinstance(error, ClusterRefusedError):
                    if self._gateway_problem != str(error):
                        log.warning("cluster %s: gateway token: %s", self._address.name, error)
                    self._gateway_problem = str(error)
                pause = 2 * self._timings.retry
            self._inbox.wake.set()
            await asyncio.sleep(pause)

    async def _write_token(self, namespace: str) -> None:
        token = self._tokens.get(namespace)
        if token is None or time.monotonic() - token.made_at >= self._timings.token_rotation:
            secret = f"agw_{secrets.token_urlsafe(32)}"
            gateway_pass = GatewayPass(
                token_digest(secret), self._address.name, namespace, secrets.token_hex(32)
            )
            token = self._tokens[namespace] = _Token(secret, gateway_pass, time.monotonic())
        # In this order, the cluster never holds a token that the gateway would refuse.
        await self._store.gateway.admit(token.gateway_pass)
        await self._adapter.write_gateway_token(namespace, token.secret)
        await self._store.gateway.supersede(token.gateway_pass, self._timings.token_overlap)
