"""Batches concurrent writes into one call to Redis, since a call costs far more than a command."""

import asyncio
from dataclasses import dataclass, field

from pydantic_core import to_json

from autoscaler.store.connection import Connection, StoreError

BATCH_WRITES = 250
MAX_WAITING = 10_000

_RUN = "for _, command in ipairs(cjson.decode(ARGV[1])) do redis.call(unpack(command)) end"

Write = list[tuple[str, ...]]
"""Commands that take effect together, and that are safe to repeat."""


@dataclass
class _Batch:
    commands: Write
    waiters: list[asyncio.Future[bool]] = field(default_factory=list)


class Batcher:
    """Sends concurrent writes to Redis in batches.

    A batch is sent by its first writer, and fills while the one before it is in flight. So no
    background task is needed, and a lone write does not wait.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = asyncio.Lock()
        self._filling: _Batch | None = None
        self._waiting = 0

    async def write(self, commands: Write) -> None:
        """Returns once Redis has confirmed the commands."""
        if self._waiting >= MAX_WAITING:
            raise StoreError(f"{MAX_WAITING:,} writes are already waiting for Redis")
        self._waiting += 1
        try:
            while (batch := self._filling) and len(batch.waiters) + 1 < BATCH_WRITES:
                batch.commands += commands
                batch.waiters.append(sent := asyncio.get_running_loop().create_future())
                if await sent:  # else its sender was cancelled
                    return
            await self._send(_Batch(list(commands)))
        finally:
            self._waiting -= 1

    async def _send(self, batch: _Batch) -> None:
        self._filling, sent, failure = batch, False, None
        try:
            async with self._connection.call() as redis, self._lock:
                self._seal(batch)
                await redis.eval(_RUN, 0, to_json(batch.commands))
            sent = True
        except StoreError as error:
            failure = str(error)
            raise
        finally:
            self._seal(batch)
            for waiter in batch.waiters:
                if waiter.cancelled():
                    continue
                if failure:
                    waiter.set_exception(StoreError(failure))
                else:
                    waiter.set_result(sent)

    def _seal(self, batch: _Batch) -> None:
        if self._filling is batch:
            self._filling = None
