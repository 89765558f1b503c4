"""Delivers the simulated GitHub's webhooks, as unreliably as its quirks say."""

import asyncio
import json
import random
import time
import uuid
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urlencode

import aiohttp

from autoscaler.github.webhooks import sign
from autoscaler.sandbox.github.quirks import Quirks
from autoscaler.sandbox.github.state import Json

_DEADLINE = aiohttp.ClientTimeout(total=10)
_MAX_KEPT = 100_000
_CONNECTIONS = 16


@dataclass
class SimDelivery:
    """One webhook delivery, as the simulated delivery log records it."""

    guid: str
    payload: Json
    redelivery: bool = False
    id: int = 0
    status_code: int = 0
    delivered_at: float = 0
    listed_at: float = 0


class Hook:
    """A simulated webhook that signs and posts events. A failure is logged, and never retried."""

    def __init__(self, quirks: Quirks, secret: str) -> None:
        self.url: str | None = None
        self.secret = secret
        self.log: deque[SimDelivery] = deque(maxlen=_MAX_KEPT)
        self._quirks = quirks
        self._rng = random.Random(0)
        self._outbox: asyncio.Queue[SimDelivery] = asyncio.Queue(_MAX_KEPT)

    def announce(self, payload: Json) -> None:
        for _ in range(1 + (self._rng.random() < self._quirks.repeat_webhooks)):
            self._post(SimDelivery(str(uuid.uuid4()), payload))

    def redeliver(self, delivery: SimDelivery) -> None:
        self._post(replace(delivery, redelivery=True))

    async def run(self) -> None:
        connector = aiohttp.TCPConnector(limit=_CONNECTIONS)
        async with (
            aiohttp.ClientSession(connector=connector, timeout=_DEADLINE) as session,
            asyncio.TaskGroup() as tasks,
        ):
            while True:
                tasks.create_task(self._deliver(session, await self._outbox.get()))

    def _post(self, delivery: SimDelivery) -> None:
        with suppress(asyncio.QueueFull):
            self._outbox.put_nowait(delivery)

    async def _deliver(self, session: aiohttp.ClientSession, delivery: SimDelivery) -> None:
        quirks = self._quirks
        lost = self._rng.random() < quirks.lose_webhooks
        await asyncio.sleep(self._rng.uniform(0, quirks.webhook_delay_seconds))
        text, content_type = json.dumps(delivery.payload), "application/json"
        if quirks.form_encoded:
            text, content_type = urlencode({"payload": text}), "application/x-www-form-urlencoded"
        headers = {
            "Content-Type": content_type,
            "X-GitHub-Event": "workflow_job",
            "X-GitHub-Delivery": delivery.guid,
            "X-Hub-Signature-256": sign(quirks.signs_with or self.secret, text.encode()),
        }
        delivery.status_code = quirks.unanswered_status
        if self.url and not lost:
            with suppress(aiohttp.ClientError, TimeoutError):
                async with session.post(self.url, data=text.encode(), headers=headers) as response:
                    delivery.status_code = response.status
        delivery.id, delivery.delivered_at = self.log[-1].id + 1 if self.log else 1, time.time()
        delivery.listed_at = delivery.delivered_at + quirks.delivery_log_delay_seconds
        self.log.append(delivery)
