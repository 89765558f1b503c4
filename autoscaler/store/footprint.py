"""Stores which scale sets and namespaces the service has used."""

from collections.abc import Collection

from autoscaler.model.footprint import Entry
from autoscaler.store.codec import Codec
from autoscaler.store.connection import Connection, key

_FOOTPRINT = key("footprint")
_ENTRY = Codec[Entry](Entry)


class FootprintRecords:
    """The stored list of the scale sets and namespaces in use. Every replica may write it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def load(self) -> dict[str, Entry]:
        async with self._connection.call() as redis:
            found = await redis.hgetall(_FOOTPRINT)
        return {name: _ENTRY.load(text) for name, text in sorted(found.items())}

    async def save(self, entries: Collection[Entry], dropped: Collection[str]) -> None:
        async with self._connection.call() as redis:
            if entries:
                await redis.hset(_FOOTPRINT, mapping={e.used.key: _ENTRY.dump(e) for e in entries})
            if dropped:
                await redis.hdel(_FOOTPRINT, *dropped)
