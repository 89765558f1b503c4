"""The pool of HTTP clients for GitHub's long polls."""

import asyncio

import httpx
from aiohttp import web

from autoscaler.github.connections import Connections
from autoscaler.service.config.settings import Address
from autoscaler.service.runtime.http_server import listen
from tests.support.programs import eventually


async def test_calls_keep_their_connection_however_many_long_polls_are_open():
    polls, ports, release = [], set(), asyncio.Event()
    tls = httpx.create_ssl_context()
    connections = Connections(lambda: httpx.AsyncClient(verify=tls, trust_env=False, timeout=60))

    async def answer(request):
        if request.path == "/poll":
            polls.append(request)
            await release.wait()
        else:
            ports.add(request.transport.get_extra_info("peername")[1])
        return web.Response()

    async def get(url):
        async with connections.borrow() as http:
            (await http.get(url)).raise_for_status()

    app = web.Application()
    app.router.add_get("/{what}", answer)
    async with listen(app, Address("127.0.0.1", 0)) as address, asyncio.TaskGroup() as tasks:
        for _ in range(120):
            tasks.create_task(get(f"{address.url}/poll"))
        await eventually(lambda: len(polls) == 120)
        for _ in range(5):
            await get(f"{address.url}/call")
        release.set()
    await connections.close()

    assert len(ports) == 1
