"""The relay that takes admin calls from a standby to the leader, by way of Redis."""

import asyncio
import json
import logging
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from autoscaler.cancellation import stop_if_cancelled
from autoscaler.model.timings import Timings
from autoscaler.service.admin.calls import Answer, Call
from autoscaler.service.election import Replica
from autoscaler.store import Store, StoreError
from autoscaler.store.lease import Holder

log = logging.getLogger(__name__)

_MAX_SENT = 16  # each holds a connection to Redis, and up to a bill's worth of its memory
_MAX_SERVED = 16

Answerer = Callable[[Call], Awaitable[Answer]]


class Relay:
    """Forwards calls to the leader through Redis, since replicas cannot reach each other."""

    def __init__(self, replica: Replica, store: Store, timings: Timings) -> None:
        self._replica, self._store, self._timings = replica, store, timings
        self._sent = 0

    @property
    def leading(self) -> bool:
        return self._replica.leading

    async def ask(
        self, call: Call, here: Answerer, seconds: float, wanted: Callable[[], bool]
    ) -> Answer:
        """Waits out a change of leader. `wanted` says whether the caller is still there."""
        replica, deadline = self._replica, time.monotonic() + seconds
        while time.monotonic() < deadline and wanted():
            # Without Redis, the last term's reports are the best that there is.
            if replica.leading or (replica.problem and replica.term and call.method == "GET"):
                return await here(call)
            if replica.problem:
                return _unavailable(f"no leader can be reached: {replica.problem}")
            if replica.holder is None:
                await asyncio.sleep(self._timings.tick / 10)
            elif self._sent >= _MAX_SENT:
                return _unavailable("too many requests are waiting for the leader")
            elif answer := await self._forward(call, replica.holder, deadline, wanted):
                return answer
        return _unavailable("no leader answered in time")

    async def _forward(
        self, call: Call, holder: Holder, deadline: float, wanted: Callable[[], bool]
    ) -> Answer | None:
        """Send a call to the leader. Return None if it is unanswered and safe to send again."""
        relay, request_id = self._store.relay, secrets.token_hex(16)
        text = json.dumps(vars(replace(call, asked=self._replica.presence.name)))
        self._sent += 1
        try:
            with suppress(StoreError):
                await relay.send(holder.term, request_id, text, deadline - time.monotonic())
                while self._replica.holder == holder and time.monotonic() < deadline and wanted():
                    if reply := await relay.answer(request_id, self._timings.tick / 4):
                        return Answer(**json.loads(reply))
        finally:
            self._sent -= 1
        with suppress(StoreError):
            if await relay.withdraw(request_id):
                return None
            if reply := await relay.answer(request_id, self._timings.tick / 4):
                return Answer(**json.loads(reply))
        if call.method == "GET":
            await asyncio.sleep(self._timings.tick / 4)
            return None
        message = "the leader did not confirm this. See whether it took effect before repeating it."
        return Answer.refusal(503, message)

    async def serve(self, here: Answerer, holder: Holder) -> None:
        """Answers the standbys for one term."""
        cursor, room = "0-0", asyncio.Semaphore(_MAX_SERVED)
        async with asyncio.TaskGroup() as tasks:
            while True:
                try:
                    cursor, request_ids = await self._store.relay.arrivals(holder.term, cursor)
                except StoreError:
                    stop_if_cancelled()
                    await asyncio.sleep(self._timings.retry)
                    continue
                for request_id in request_ids:
                    await room.acquire()
                    task = tasks.create_task(self._serve_one(here, request_id))
                    task.add_done_callback(lambda _: room.release())

    async def _serve_one(self, here: Answerer, request_id: str) -> None:
        began = asyncio.get_running_loop().time()
        with suppress(StoreError, TimeoutError):  # the sender has a deadline of its own
            if claimed := await self._store.relay.claim(request_id):
                text, seconds = claimed
                async with asyncio.timeout_at(began + seconds):
                    answer = await _contained(here, text)
                await self._store.relay.reply(request_id, json.dumps(vars(answer)))


async def _contained(here: Answerer, text: str) -> Answer:
    """A bug in a route fails one request, as it does on the leader's own listener."""
    try:
        fields = json.loads(text)  # a later release may send more
        return await here(Call(**{name: fields[name] for name in Call.__dataclass_fields__}))
    except Exception:
        log.exception("a standby's request failed")
        return Answer.refusal(500, "the leader failed to answer. Its log has the cause.")


def _unavailable(why: str) -> Answer:
    return Answer.refusal(503, f"{why}. Nothing was changed; try again in a moment.")
