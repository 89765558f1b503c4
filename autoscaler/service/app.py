"""Put the service together from its parts, and run it."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

from aiohttp import web

from autoscaler.errors import UserError
from autoscaler.fleet.addresses import is_loopback
from autoscaler.model.timings import Timings
from autoscaler.service.admin import Admin
from autoscaler.service.fleet_file import FleetSource
from autoscaler.service.gateway import Gateway
from autoscaler.service.leader import Leader
from autoscaler.service.settings import Address
from autoscaler.service.tasks import supervise
from autoscaler.service.webhook import Receiver, Secrets
from autoscaler.service.workforce import Outside
from autoscaler.store import Store, StoreError

_SHUTDOWN_SECONDS = 5


@dataclass(frozen=True)
class Listeners:
    public: Address
    admin: Address
    webhook_secrets: Secrets = field(repr=False)
    admin_token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not self.admin_token and not is_loopback(self.admin.host):
            raise UserError(
                f"--admin-listen {self.admin.host} can be reached from other machines. "
                "Set AUTOSCALER_ADMIN_TOKEN, or listen on 127.0.0.1."
            )


class Service:
    def __init__(
        self,
        source: FleetSource,
        store: Store,
        outside: Outside | None,
        listeners: Listeners,
        timings: Timings,
    ) -> None:
        self.leader = Leader(source, store, outside, timings)
        self._source, self._store, self._outside = source, store, outside
        self._listeners, self._timings = listeners, timings
        self._receiver = Receiver(source, store, listeners.webhook_secrets)

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[tuple[Address, Address]]:
        """Yields the public and the admin address, with the ports that they got."""
        listeners = self._listeners
        admin = Admin(
            self._source, self._store, self.leader, self._receiver.refusals, listeners.admin_token
        )
        async with AsyncExitStack() as stack:
            yield (
                await stack.enter_async_context(listen(self._public(), listeners.public)),
                await stack.enter_async_context(listen(admin.application(), listeners.admin)),
            )

    async def run(self) -> None:
        """Until cancelled. Runners and their jobs carry on without it."""
        reload = partial(self._source.watch, self._timings)
        await supervise({"scheduler": self.leader.run, "reload": reload})

    def _public(self) -> web.Application:
        app = web.Application()
        app.router.add_post("/webhook", self._receiver.handle)
        app.router.add_get("/healthz", self._alive)
        app.router.add_get("/readyz", self._ready)
        if self._outside:
            app.add_routes(Gateway(self._source, self._store, self._outside.targets).routes())
        return app

    async def _alive(self, request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _ready(self, request: web.Request) -> web.Response:
        """Ready to store webhooks. A cluster or GitHub being down is no reason to refuse them."""
        try:
            await self._store.ping()
        except StoreError:
            return web.Response(status=503, text="Redis is unavailable\n")
        return web.Response(text="ok\n")


@asynccontextmanager
async def listen(app: web.Application, address: Address) -> AsyncIterator[Address]:
    runner = web.AppRunner(
        app,
        access_log=None,
        auto_decompress=False,  # GitHub signs the bytes that it sends, and sends them plain
        shutdown_timeout=_SHUTDOWN_SECONDS,
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address.host, address.port, backlog=1024).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            where = f"{address.host}:{address.port}"
            raise UserError(f"cannot listen on {where}: {cause}. Choose another address.") from None
        yield Address(address.host, runner.addresses[0][1])
    finally:
        await runner.cleanup()
