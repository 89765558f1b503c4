import asyncio
import json
from contextlib import AsyncExitStack, suppress

import pytest
from aiohttp import web

from autoscaler.service.config.settings import Address
from autoscaler.service.runtime import http
from autoscaler.service.runtime.http_server import Limits, listen
from tests.support.programs import eventually

LARGE = http.SMALL_BODY_BYTES + 1


def head(path="/", length=0, more=""):
    return f"POST {path} HTTP/1.1\r\nHost: x\r\n{more}Content-Length: {length}\r\n\r\n".encode()


class Listener:
    def __init__(self, stack):
        self._stack, self.allowance, self.reading = stack, http.Allowance(2 * LARGE), 0

    async def start(self, **limits):
        app = web.Application()
        app.router.add_post("/{kind:.*}", self._handle)
        listening = listen(app, Address("127.0.0.1", 0), Limits(**limits))
        self._port = (await self._stack.enter_async_context(listening)).port

    async def send(self, data):
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        self._stack.callback(writer.close)
        writer.write(data)
        return reader, writer

    async def ask(self, data):
        reader, _ = await self.send(data)
        return (await reader.read(1000)).decode()

    async def _handle(self, request):
        self.reading += 1
        try:
            if request.match_info["kind"] == "json":
                await http.read_object(request)
            else:
                await http.read_body(request, 10**6, self.allowance)
        except http.RefusalError as refusal:
            return refusal.as_response()
        return web.Response()


@pytest.fixture
async def listener():
    async with AsyncExitStack() as stack:
        yield Listener(stack)


async def closed(reader):
    with suppress(ConnectionError):
        await reader.read()
    return reader.at_eof() or reader.exception()


@pytest.mark.parametrize("sent", [b"", head()[:-2]], ids=["nothing", "half"])
async def test_slow_headers_get_408(listener, sent):
    await listener.start(first_request_seconds=0.2)

    assert "408 Request Timeout" in await listener.ask(sent)


async def test_trickling_does_not_keep_a_used_connection_open(listener):
    await listener.start(first_request_seconds=5, next_request_seconds=0.2)
    reader, writer = await listener.send(head() + b"POST /")
    assert b"200 OK" in await reader.read(1000)

    ending = asyncio.create_task(closed(reader))
    await eventually(lambda: ending.done() or writer.write(b"a"))
    assert await ending


async def test_a_slow_body_gets_408(listener, monkeypatch):
    monkeypatch.setattr(http, "BODY_SECONDS", 0.1)
    await listener.start()
    reader, writer = await listener.send(head(length=8) + b"half")

    assert b"the body took over" in await reader.read(1000)
    writer.write(b"late")
    await asyncio.sleep(0.05)  # or stopping waits for the rest of it


async def test_idle_connections_make_way_and_busy_ones_do_not(listener):
    await listener.start(connections=2, first_request_seconds=600, next_request_seconds=600)
    idle, _ = await listener.send(b"")
    busy = []
    for count in 1, 2:
        busy.append(await listener.send(head(length=1)))
        await eventually(lambda count=count: listener.reading == count)

    assert await closed(idle)
    assert "over 2 connections" in await listener.ask(b"")
    for reader, writer in busy:
        writer.write(b"x")
        assert b"200 OK" in await reader.read(1000)
    assert "200 OK" in await listener.ask(head())


async def test_large_bodies_share_an_allowance_that_small_ones_do_not_need(listener):
    await listener.start()
    _, hog = await listener.send(head(length=10**6) + bytes(2 * LARGE))
    await eventually(lambda: listener.allowance.left < LARGE)

    assert "too many large bodies" in await listener.ask(head(length=800_000) + bytes(800_000))
    assert "200 OK" in await listener.ask(head(length=8000) + bytes(8000))
    hog.close()
    await eventually(lambda: listener.allowance.left == 2 * LARGE)


@pytest.mark.parametrize(
    "more",
    [f"Authorization: {'s' * 9000}\r\n", "A: b\r\n" * 70, "Authorization: s\0\r\n"],
    ids=["long", "many", "malformed"],
)
async def test_bad_headers_get_400_and_are_not_logged(listener, caplog, more):
    await listener.start()

    assert " 400 " in await listener.ask(head(more=more))
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("depth", "words"), [(200, "200 OK"), (201, "nested over 200"), (8000, "nested over 200")]
)
async def test_json_nesting(listener, depth, words):
    await listener.start()
    body = json.dumps({"a": 0}).replace("0", "[" * (depth - 1) + "]" * (depth - 1)).encode()

    assert words in await listener.ask(head("/json", len(body)) + body)
