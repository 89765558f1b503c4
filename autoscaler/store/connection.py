"""One Redis client, with a deadline on every call and one kind of error."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import RedisError

from autoscaler.errors import UserError

DEADLINE_SECONDS = 5  # GitHub waits 10 for a webhook's answer
_MAX_CONNECTIONS = 64

Command = tuple[object, ...]


class StoreError(Exception):
    """Redis did not confirm the call. A write may or may not have happened."""


def key(*parts: object) -> str:
    return ":".join(map(str, ("autoscaler", *parts)))


def connect(url: str) -> Redis:
    try:
        pool = BlockingConnectionPool.from_url(
            url,
            max_connections=_MAX_CONNECTIONS,
            decode_responses=True,
            protocol=2,
            socket_timeout=None,  # `Connection.call` sets the deadline
            # A pooled connection may have died unnoticed. Every write is safe to repeat.
            retry=Retry(NoBackoff(), 1, supported_errors=(RedisConnectionError,)),
        )
    except ValueError:
        fix = "Write it as redis://host:6379/0, rediss://... or unix:///path."
        raise UserError(f"AUTOSCALER_REDIS_URL is not a Redis URL. {fix}") from None
    return Redis.from_pool(pool)


class Connection:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    @asynccontextmanager
    async def call(self, seconds: float = DEADLINE_SECONDS) -> AsyncIterator[Any]:
        """The client is untyped here: its replies' types depend on how it was configured."""
        try:
            async with asyncio.timeout(seconds):
                yield self._redis
        except TimeoutError:
            raise StoreError(f"Redis did not answer within {seconds:g} s") from None
        except (RedisError, OSError) as error:
            raise StoreError(f"Redis: {error}") from error

    async def close(self) -> None:
        await self._redis.aclose()
