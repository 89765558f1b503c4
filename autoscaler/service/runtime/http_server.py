"""An HTTP listener that slow, idle or countless clients cannot wear out."""

import asyncio
import os
import resource
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, cast

from aiohttp import web
from aiohttp.http import HttpProcessingError

from autoscaler.errors import UserError
from autoscaler.service.config.settings import Address

_SHUTDOWN_SECONDS = 5
_OPEN_FILES = 16_384


@dataclass(frozen=True)
class Limits:
    """The timeouts and the connection limit of one listener."""

    connections: int = 2048
    headers: int = 64
    first_request_seconds: float = 10
    """Until its headers are in."""
    next_request_seconds: float = 75
    """To take an answer and send the next headers. Load balancers reuse a connection for 60."""


LIMITS = Limits()


@asynccontextmanager
async def listen(
    app: web.Application, address: Address, limits: Limits = LIMITS
) -> AsyncIterator[Address]:
    """Yields the address, with the port that it got."""
    _allow_open_files()
    runner = web.AppRunner(app, shutdown_timeout=_SHUTDOWN_SECONDS)
    await runner.setup()
    assert runner.server
    door = _Door(runner.server, limits)
    try:
        socket = await _bind(door, address)
        try:
            yield Address(address.host, socket.sockets[0].getsockname()[1])
        finally:
            socket.close()
    finally:
        door.close()
        await runner.cleanup()


async def _bind(door: "_Door", address: Address) -> asyncio.Server:
    try:
        return await asyncio.get_running_loop().create_server(
            lambda: _Connection(door), address.host, address.port, backlog=1024
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        where = f"{address.host}:{address.port}"
        raise UserError(f"cannot listen on {where}: {cause}. Choose another address.") from None


def _allow_open_files() -> None:
    """Under the usual 1,024, clients could leave no socket for Redis or a cluster."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with suppress(ValueError, OSError):
            wanted = _OPEN_FILES if hard < 0 else min(_OPEN_FILES, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class _Door:
    """Keeps count of the connections, and time for those that we are waiting on."""

    def __init__(self, server: web.Server, limits: Limits) -> None:
        self.server, self.limits, self.loop = server, limits, asyncio.get_running_loop()
        self._open: set[_Connection] = set()
        self._deadlines: dict[_Connection, float] = {}  # the longest waited on comes first
        self._handler, server.request_handler = server.request_handler, self._handle
        self._sweep()

    def enter(self, connection: "_Connection") -> None:
        if len(self._open) >= self.limits.connections:
            if not self._deadlines:
                return connection.drop(503, f"over {self.limits.connections} connections")
            next(iter(self._deadlines)).drop()  # or holding connections would lock GitHub out
        self._open.add(connection)
        self._deadlines[connection] = self.loop.time() + self.limits.first_request_seconds
        return None

    def leave(self, connection: "_Connection") -> None:
        self._open.discard(connection)
        self._deadlines.pop(connection, None)

    def close(self) -> None:
        self._timer.cancel()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        connection = cast(_Connection, request.protocol)
        connection.used = True
        self._deadlines.pop(connection, None)
        try:
            return await self._handler(request)
        finally:
            if connection in self._open:
                self._deadlines[connection] = self.loop.time() + self.limits.next_request_seconds

    def _sweep(self) -> None:
        now, seconds = self.loop.time(), self.limits.first_request_seconds
        self._timer = self.loop.call_later(seconds / 10, self._sweep)
        for connection in [c for c, deadline in self._deadlines.items() if deadline <= now]:
            if connection.used:  # its client would take a 408 for the answer to its next request
                connection.drop()
            else:
                connection.drop(408, f"the headers took over {seconds:g} s to arrive")


class _Connection(web.RequestHandler):
    def __init__(self, door: _Door) -> None:
        super().__init__(
            door.server,
            loop=door.loop,
            access_log=None,  # type: ignore[arg-type]
            auto_decompress=False,  # GitHub signs the bytes that it sends, and sends them plain
            max_headers=door.limits.headers,
        )
        self._door, self.used = door, False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._socket = cast(asyncio.Transport, transport)
        self._door.enter(self)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._door.leave(self)
        super().connection_lost(exc)

    def drop(self, status: int | None = None, why: str = "") -> None:
        self._door.leave(self)
        if status:
            head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nConnection: close"
            self._socket.write(f"{head}\r\n\r\n{why}\n".encode())
        self._socket.abort()  # `close` would wait for a client that does not read

    def log_exception(self, *args: Any, **kw: Any) -> None:
        # Malformed HTTP is answered with 400. Its error quotes the request, tokens and all.
        if not isinstance(kw.get("exc_info"), HttpProcessingError):
            super().log_exception(*args, **kw)
