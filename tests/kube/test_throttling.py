"""An API server that answers 429, as its flow control does."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from aiohttp import web

from autoscaler.kube import throttling
from autoscaler.kube.throttling import ThrottledError
from autoscaler.service.runtime.tasks import background
from tests.kube.test_untrusted import answering
from tests.support.programs import eventually

ADDED = {"type": "ADDED", "object": {"metadata": {"name": "p"}}}


@pytest.fixture
def waits(monkeypatch):
    async def sleep(seconds):
        waits.append(seconds)
        await asyncio.sleep(0)

    waits = []
    monkeypatch.setattr(throttling, "asyncio", SimpleNamespace(sleep=sleep))
    return waits


def by_header():
    return web.Response(status=429, headers={"Retry-After": "7"}, text="Too many requests")


def by_event():
    status = {"code": 429, "details": {"retryAfterSeconds": 7}}
    return web.Response(text=json.dumps({"type": "ERROR", "object": status}))


@pytest.mark.parametrize("refusal", [by_header, by_event])
async def test_a_throttled_watch_waits_as_told_and_lists_nothing_again(tmp_path, waits, refusal):
    queries = []

    async def handler(request):
        queries.append(request.query)
        return refusal() if len(queries) == 1 else web.Response(text=json.dumps(ADDED))

    async with answering(handler, tmp_path) as informer, background({"follow": informer.follow}):
        await eventually(lambda: "p" in informer.items)

    assert waits == [7]
    assert all("watch" in query for query in queries)


async def test_a_cluster_that_answers_nothing_else_for_a_minute_is_given_up(tmp_path, waits):
    async def handler(request):
        return by_header()

    async with answering(handler, tmp_path) as informer:
        with pytest.raises(ThrottledError):
            await informer.relist()

    assert waits == [7] * 9
