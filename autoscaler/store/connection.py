"""The connection to Redis, with a deadline on every call and one kind of error."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import RedisError

from autoscaler.errors import UserError
from autoscaler.store.access import Access, redacted_error
from autoscaler.store.sentinel import SentinelPool

DEADLINE_SECONDS = 5  # GitHub waits 10 for a webhook's answer
_SENTINEL_PORT = 26379
_OPTIONS: dict[str, Any] = {
    "max_connections": 64,
    "decode_responses": True,
    "protocol": 2,
    "socket_timeout": None,  # `Connection.call` sets the deadline
    # A pooled connection may have died unnoticed. Every write is safe to repeat.
    "retry": Retry(NoBackoff(), 1, supported_errors=(RedisConnectionError,)),
}

Command = tuple[object, ...]


class StoreError(Exception):
    """Redis did not confirm the call. A write may or may not have happened."""


def key(*parts: object) -> str:
    return ":".join(map(str, ("autoscaler", *parts)))


def connect(url: str, access: Access | None = None) -> Redis:
    """Creates a client for the URL. Credentials in `access` override those in the URL."""
    access = access or Access()
    try:
        parts = urlsplit(url)
        # An unescaped password would be parsed as the host, and then appear in error messages.
        if parts.netloc and "@" in parts.path + parts.fragment + parts.query.partition("=")[0]:
            raise ValueError
        scheme, _, through = parts.scheme.partition("+")
        transport = access.transport(tls=scheme == "rediss")
        if through == "sentinel" and scheme in ("redis", "rediss"):
            pool: BlockingConnectionPool = _sentinel_pool(parts, access, transport)
        else:
            options: dict[str, Any] = {**_OPTIONS, **parse_url(url), **access.login(), **transport}
            pool = BlockingConnectionPool(**options)
        # This rejects unknown options, without opening a connection.
        pool.make_connection()  # type: ignore[no-untyped-call]
    except (ValueError, TypeError, RedisError):
        raise UserError(
            "AUTOSCALER_REDIS_URL is not a Redis URL. Write it as redis://host:6379/0, "
            "rediss://..., redis+sentinel://host1:26379,host2:26379/name/0 or unix:///path, "
            "and put the password in AUTOSCALER_REDIS_PASSWORD."
        ) from None
    return Redis.from_pool(pool)


def _sentinel_pool(url: SplitResult, access: Access, transport: dict[str, Any]) -> SentinelPool:
    name, _, database = url.path.strip("/").partition("/")
    hosts = [urlsplit(f"//{host}") for host in url.netloc.rpartition("@")[2].split(",")]
    addresses = [(host.hostname or "", host.port or _SENTINEL_PORT) for host in hosts]
    if not name or url.query or not all(host for host, _ in addresses):
        raise ValueError
    options = _OPTIONS | transport | access.sentinel_login()
    sentinels = {
        (host, port): Redis.from_pool(BlockingConnectionPool(host=host, port=port, **options))
        for host, port in addresses
    }
    login = (
        Access(unquote(url.username or ""), unquote(url.password or "")).login() | access.login()
    )
    return SentinelPool(
        unquote(name), sentinels, db=int(database or 0), **_OPTIONS | transport | login
    )


class Connection:
    """A Redis client whose calls have a deadline, and raise StoreError when they fail."""

    def __init__(self, redis: Redis) -> None:
        self._redis, pool = redis, redis.connection_pool
        self.sentinel = pool if isinstance(pool, SentinelPool) else None

    @asynccontextmanager
    async def call(self, seconds: float = DEADLINE_SECONDS) -> AsyncIterator[Any]:
        """Yields the client, untyped because its replies' types depend on its configuration."""
        try:
            async with asyncio.timeout(seconds):
                yield self._redis
        except TimeoutError:
            raise StoreError(f"Redis did not answer within {seconds:g} s") from None
        except (RedisError, OSError) as error:
            raise StoreError(f"Redis: {redacted_error(error)}") from None

    async def close(self) -> None:
        await self._redis.aclose()
