"""Concurrent writes share one call to Redis, which costs far more than a command does."""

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
    riders: list[asyncio.Future[bool]] = field(default_factory=list)


class Batcher:
    """A batch is sent by its first writer, and fills while the one before it is in flight.

    So it needs no task of its own, and a lone write waits for nothing.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._turn = asyncio.Lock()
        self._filling: _Batch | None = None
        self._waiting = 0

    async def write(self, commands: Write) -> None:
        """Returns once Redis has confirmed them."""
        if self._waiting >= MAX_WAITING:
            raise StoreError(f"{MAX_WAITING:,} writes are already waiting for Redis")
        self._waiting += 1
        try:
            while (batch := self._filling) and len(batch.riders) + 1 < BATCH_WRITES:
                batch.commands += commands
                batch.riders.append(sent := asyncio.get_running_loop().create_future())
                if await sent:  # else its sender was cancelled
                    return
            await self._send(_Batch(list(commands)))
        finally:
            self._waiting -= 1

    async def _send(self, batch: _Batch) -> None:
        self._filling, sent, failure = batch, False, None
        try:
            async with self._connection.call() as redis, self._turn:
                self._seal(batch)
                await redis.eval(_RUN, 0, to_json(batch.commands))
            sent = True
        except StoreError as error:
            failure = str(error)
            raise
        finally:
            self._seal(batch)
            for rider in batch.riders:
                if rider.cancelled():
                    continue
                if failure:
                    rider.set_exception(StoreError(failure))
                else:
                    rider.set_result(sent)

    def _seal(self, batch: _Batch) -> None:
        if self._filling is batch:
            self._filling = None
