"""HTTP without sockets: each request's bytes are handed to the real aiohttp server."""

import asyncio
import json as jsonlib
import ssl
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import aiohttp
import httpx
from yarl import URL

from tests.faults.virtual import PROCESS

HUB_PORT = 80
_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # never used, and slow to fill with certificates


class Network:
    def __init__(self, chance):
        self.behind_hub = []
        """The ports that the load balancer chooses from."""
        # Shares of the service's calls to GitHub
        self.failing = self.hanging = self.unanswered = 0
        self._chance = chance

    @contextmanager
    def installed(self):
        """The service calls out with httpx; GitHub's webhooks and ARC call in with aiohttp."""
        transport = httpx.MockTransport(self._call_github)
        with (
            patch("httpx._client.AsyncHTTPTransport", lambda **options: transport),
            patch("httpx.create_ssl_context", lambda: _TLS),
            patch("aiohttp.ClientSession", partial(_Session, self._call_hub)),
        ):
            yield

    async def _call_github(self, request):
        happens, url = lambda share: self._chance.random() < share, request.url
        if happens(self.failing):
            return httpx.Response(self._chance.choice([500, 502, 503]), text="<html>Unicorn!")
        if happens(self.hanging):
            await asyncio.Event().wait()
        try:
            status, headers, body = await self._exchange(
                url.port, request.method, url.raw_path.decode(), request.headers, request.content
            )
        except ConnectionError as error:
            raise httpx.ConnectError(str(error)) from None
        if happens(self.unanswered):
            raise httpx.ReadError("the connection was reset")
        return httpx.Response(status, headers=headers, content=body)

    async def _call_hub(self, method, url, headers, body):
        if not self.behind_hub:
            raise ConnectionRefusedError("no replica is up")
        port = self._chance.choice(self.behind_hub)
        headers = {"Host": url.raw_authority, "Content-Length": len(body), **headers}
        return await self._exchange(port, method, url.raw_path_qs, headers, body)

    async def _exchange(self, port, method, target, headers, body):
        await asyncio.sleep(self._chance.uniform(0.01, 0.1))
        server = asyncio.get_running_loop().servers.get(port)
        if server is None or PROCESS.get().dead:
            raise ConnectionRefusedError("the connection was refused")
        fields = (f"{name}: {value}" for name, value in headers.items() if name != "connection")
        head = "\r\n".join([f"{method} {target} HTTP/1.1", "Connection: close", *fields, "", ""])
        wire, context = _Wire(), server[1].copy()
        wire.task = asyncio.create_task(wire.feed(server[0], head.encode() + body), context=context)
        try:
            await wire.closed.wait()
        finally:
            wire.close()
        if not wire.written or context.copy().run(PROCESS.get).dead:
            raise ConnectionResetError("the connection was reset")
        head, _, body = wire.written.partition(b"\r\n\r\n")
        status, *fields = head.decode().split("\r\n")
        return int(status.split()[1]), dict(field.split(": ", 1) for field in fields), body


class _Wire(asyncio.Transport):
    def __init__(self):
        super().__init__({"peername": ("127.0.0.1", 0)})
        self.written, self.closed = b"", asyncio.Event()
        self.close, self.abort, self.is_closing = *[self.closed.set] * 2, self.closed.is_set

    async def feed(self, protocol_factory, request):
        """A stopped server reads this when it wakes, though its client may have given up."""
        protocol = protocol_factory()
        protocol.connection_made(self)
        protocol.data_received(request)
        await asyncio.sleep(0)
        await self.closed.wait()
        protocol.connection_lost(None)

    def write(self, data):
        self.written += data

    def pause_reading(self):
        pass

    resume_reading = pause_reading


class _Session:
    """As much of aiohttp's client as the simulators use."""

    def __init__(self, send, timeout=None, connector=None):
        self._send, self._timeout = send, timeout
        self.post = partial(self.request, "POST")

    async def __aenter__(self):
        return self

    async def __aexit__(self, *error):
        pass

    @asynccontextmanager
    async def request(self, method, url, *, headers, data=b"", json=None, **options):
        body = data if json is None else jsonlib.dumps(json).encode()
        try:
            async with asyncio.timeout(options.get("timeout", self._timeout).total):
                status, fields, answer = await self._send(method, URL(url), headers, body)
        except ConnectionError as error:
            raise aiohttp.ClientConnectionError(error) from None

        async def parsed():
            return jsonlib.loads(answer)

        kind = fields.get("Content-Type", "").partition(";")[0]
        yield SimpleNamespace(status=status, content_type=kind, json=parsed)
