"""The leader's lease, and the fencing that rejects a leader's writes once it has lost the lease."""

import asyncio
import json
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from autoscaler.store.connection import DEADLINE_SECONDS, Command, Connection, StoreError, key

LEASE = key("lease")

_FENCED = "fenced"
_GUARD = f"if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return '{_FENCED}' end\n"
_READ = "return redis.call(unpack(ARGV, 2))"
_WRITE = """
if ARGV[3] and (redis.call('GET', ARGV[3]) or '0') ~= ARGV[4] then return 0 end
for _, command in ipairs(cjson.decode(ARGV[2])) do redis.call(unpack(command)) end
return 1
"""


class FencedError(StoreError):
    """The caller does not hold the lease, so Redis did nothing."""


@dataclass(frozen=True)
class Holder:
    """The replica that holds the lease, and its term as leader."""

    replica: str
    term: str
    """A random id, because a counter would repeat itself if Redis lost writes."""
    since: float
    observing: bool
    token: str
    """The other fields as JSON, exactly as Redis holds them."""

    @classmethod
    def new(cls, replica: str, since: float, *, observing: bool) -> "Holder":
        fields = {"replica": replica, "since": since, "observing": observing}
        return cls.parse(json.dumps(fields | {"term": secrets.token_hex(16)}))

    @classmethod
    def parse(cls, token: str) -> "Holder":
        fields = json.loads(token)
        return cls(fields["replica"], fields["term"], fields["since"], fields["observing"], token)


class Fence:
    """Runs Redis commands only while `holder` has the lease or, if it is None, while nobody has."""

    def __init__(self, connection: Connection, holder: Holder | None = None) -> None:
        self._connection, self._token = connection, holder.token if holder else ""
        self.refused = asyncio.Event()

    async def write(
        self,
        commands: Iterable[Command],
        *,
        counter: tuple[str, int] | None = None,
        seconds: float = DEADLINE_SECONDS,
    ) -> bool:
        """Runs the commands atomically. Runs none and returns False if `counter` has
        another value.
        """
        text = json.dumps([list(map(str, command)) for command in commands])
        return bool(await self._run(_WRITE, text, *counter or (), seconds=seconds))

    async def read(self, *command: str) -> Any:
        return await self._run(_READ, *command)

    async def _run(self, script: str, *arguments: object, seconds: float = DEADLINE_SECONDS) -> Any:
        async with self._connection.call(seconds) as redis:
            reply = await redis.eval(_GUARD + script, 1, LEASE, self._token, *arguments)
        if reply == _FENCED:
            self.refused.set()
            raise FencedError("this replica does not hold the lease")
        return reply


class Lease:
    """Takes, renews and releases the leader's lease."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def holder(self) -> Holder | None:
        async with self._connection.call() as redis:
            token = await redis.get(LEASE)
        return Holder.parse(token) if token else None

    async def take(
        self, holder: Holder, seconds: float, *, replacing: Holder | None = None
    ) -> None:
        """Takes the lease. Raises FencedError if another replica took it first."""
        command = "SET", LEASE, holder.token, "PX", milliseconds(seconds)
        await Fence(self._connection, replacing).write([command])

    async def renew(self, holder: Holder, seconds: float) -> None:
        # The deadline leaves time to try again, should this connection hang.
        command = "PEXPIRE", LEASE, milliseconds(seconds)
        await Fence(self._connection, holder).write([command], seconds=seconds / 2)

    async def release(self, holder: Holder) -> None:
        await Fence(self._connection, holder).write([("DEL", LEASE)])


def milliseconds(seconds: float) -> int:
    return max(round(seconds * 1000), 1)
