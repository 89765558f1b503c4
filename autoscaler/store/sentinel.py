"""Follows Redis Sentinel's failovers.

redis-py's own pool asks Sentinel only when it connects, and trusts the first that answers, so it
would go on writing to a master that has been cut off and replaced.
"""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import RedisError

from autoscaler.store.access import redacted_error

log = logging.getLogger(__name__)

_ASK_SECONDS = 2
_REFRESH_SECONDS = 0.5

Address = tuple[str, int]


class SentinelPool(BlockingConnectionPool):
    """A connection pool that keeps asking every Sentinel for the master, and reconnects to it."""

    def __init__(self, name: str, sentinels: Mapping[Address, Redis], **options: Any) -> None:
        super().__init__(**options)
        self.name, self.sentinels = name, sentinels
        self.master: Address | None = None
        self.silent: dict[Address, str] = {}
        """The Sentinels that did not name a master when last asked, and why."""
        self._asking: asyncio.Task[None] | None = None
        self._asked_at = 0.0

    async def ensure_connection(self, connection: Any) -> None:
        if (connection.host, connection.port) != (master := await self._master()):
            await connection.disconnect(nowait=True)
            connection.host, connection.port = master
        await super().ensure_connection(connection)

    async def aclose(self) -> None:
        if self._asking:
            self._asking.cancel()
            await asyncio.wait([self._asking])
        for sentinel in self.sentinels.values():
            await sentinel.aclose()
        await super().aclose()

    async def _master(self) -> Address:
        """Returns the master's address. Only the first call waits, so losing every Sentinel is
        harmless.
        """
        due = self.master is None or time.monotonic() - self._asked_at >= _REFRESH_SECONDS
        if self._asking is None or (due and self._asking.done()):
            self._asking, self._asked_at = asyncio.create_task(self._ask_all()), time.monotonic()
        if self.master is None:
            await asyncio.wait([self._asking])
        if self.master is None:
            causes = "; ".join(f"{host}:{port}: {why}" for (host, port), why in self.silent.items())
            raise RedisConnectionError(f"no Sentinel names a master '{self.name}' ({causes})")
        return self.master

    async def _ask_all(self) -> None:
        if answers := list(filter(None, await asyncio.gather(*map(self._ask, self.sentinels)))):
            _, master = max(answers)  # a Sentinel that missed a failover has an earlier epoch
            if self.master not in (None, master):
                log.warning("Sentinel has moved Redis to %s:%d", *master)
            self.master = master

    async def _ask(self, address: Address) -> tuple[int, Address] | None:
        sentinel: Any = self.sentinels[address]
        try:
            async with asyncio.timeout(_ASK_SECONDS):
                # The epoch is read first, so that a new epoch is never paired with an old address.
                epoch = (await sentinel.execute_command("SENTINEL MASTER", self.name))[
                    "config-epoch"
                ]
                master = await sentinel.execute_command(
                    "SENTINEL GET-MASTER-ADDR-BY-NAME", self.name
                )
        except (RedisError, OSError) as error:
            self.silent[address] = redacted_error(error).rstrip(".") or "no answer"
            return None
        self.silent.pop(address, None)
        return (epoch, master) if master else None
