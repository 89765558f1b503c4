"""Stores how far each GitHub target's webhook delivery log was read, and the lost deliveries."""

from collections.abc import Collection
from dataclasses import dataclass

from autoscaler.store.codec import Codec
from autoscaler.store.connection import Connection, key

RETENTION_SECONDS = 3 * 86400  # as long as GitHub keeps a delivery


@dataclass(frozen=True)
class LostDelivery:
    """A webhook delivery that did not reach the service, and the progress of its replay."""

    guid: str
    attempt_id: int
    sent_at: float
    queued: bool = False
    failures: int = 0
    """The number of failed attempts to replay it."""
    settled: bool = False


_LOST = Codec[LostDelivery](LostDelivery)


class Deliveries:
    """Stores the progress of webhook replay for each GitHub target.

    Writes are not fenced: a former leader can only cause a second replay, which is harmless.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def load(self, target: str | None) -> tuple[float, dict[str, LostDelivery]]:
        """Returns when the last full read of the log began, or 0, and the lost
        deliveries by GUID.
        """
        async with self._connection.call() as redis:
            read_at, rows = await redis.get(_read_at(target)), await redis.hvals(_lost(target))
        return float(read_at or 0), {lost.guid: lost for lost in map(_LOST.load, rows)}

    async def mark_read(self, target: str | None, at: float) -> None:
        async with self._connection.call() as redis:
            await redis.set(_read_at(target), at, ex=RETENTION_SECONDS)

    async def save(self, target: str | None, deliveries: Collection[LostDelivery]) -> None:
        if rows := {lost.guid: _LOST.dump(lost) for lost in deliveries}:
            async with self._connection.call() as redis, redis.pipeline() as transaction:
                transaction.hset(_lost(target), mapping=rows)
                await transaction.expire(_lost(target), RETENTION_SECONDS).execute()

    async def forget(self, target: str | None, deliveries: Collection[LostDelivery]) -> None:
        if deliveries:
            async with self._connection.call() as redis:
                await redis.hdel(_lost(target), *(lost.guid for lost in deliveries))


def _read_at(target: str | None) -> str:
    return key("deliveries", "read", target or "")


def _lost(target: str | None) -> str:
    return key("deliveries", "lost", target or "")
