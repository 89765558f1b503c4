"""Stores small sets of named records, such as quarantines, which only the leader writes."""

from collections.abc import Mapping
from typing import Generic, TypeVar

from autoscaler.store.codec import Codec
from autoscaler.store.connection import Command, Connection, key
from autoscaler.store.lease import Fence

T = TypeVar("T")


class Register(Generic[T]):
    """A Redis hash of records of one type, by name, with fenced writes."""

    def __init__(self, connection: Connection, fence: Fence, name: str, codec: Codec[T]) -> None:
        self._connection, self._fence = connection, fence
        self._key, self._codec = key(name), codec

    async def all(self) -> dict[str, T]:
        async with self._connection.call() as redis:
            found = await redis.hgetall(self._key)
        return {name: self._codec.load(text) for name, text in sorted(found.items())}

    async def get(self, name: str) -> T | None:
        async with self._connection.call() as redis:
            text = await redis.hget(self._key, name)
        return self._codec.load(text) if text else None

    async def write(self, records: Mapping[str, T | None]) -> None:
        """Writes the records atomically. A value of None deletes its record."""
        commands: list[Command] = [
            ("HDEL", self._key, name)
            if record is None
            else ("HSET", self._key, name, self._codec.dump(record))
            for name, record in records.items()
        ]
        if commands:
            await self._fence.write(commands)
