"""The artifact index: a hash for each workflow run, which any replica may change."""

import hmac
import math
import secrets
from collections.abc import Callable, Sequence
from typing import TypeVar

from autoscaler.model.artifacts import Artifact, RunId
from autoscaler.store.codec import ARTIFACT
from autoscaler.store.connection import Connection, StoreError, key

T = TypeVar("T")

MAX_PER_RUN = 2000
_SIGNING_KEY = key("artifact-key")
_TRIES = 20

# A retry of a call that succeeded finds its own value stored, so nothing is counted twice.
_SWAP = """
local name, old, new, sums, seconds = 'a:' .. ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local held = redis.call('HGET', KEYS[1], name) or ''
if held == new then return 'done' end
if held ~= old then return 'changed' end
local count, bytes = unpack(redis.call('HMGET', KEYS[1], 'count', 'bytes'))
if old == '' and tonumber(count or 0) >= tonumber(ARGV[7]) then return 'many' end
if tonumber(ARGV[6]) > 0 and (bytes or 0) + ARGV[6] > tonumber(ARGV[8]) then return 'large' end
if old == '' then redis.call('HINCRBY', KEYS[1], 'count', 1) end
redis.call('HINCRBY', KEYS[1], 'bytes', ARGV[6])
redis.call('HSET', KEYS[1], name, new)
if sums ~= '' then redis.call('HSET', KEYS[1], 's:' .. ARGV[1], sums) end
if redis.call('TTL', KEYS[1]) < tonumber(seconds) then redis.call('EXPIRE', KEYS[1], seconds) end
return 'done'
"""


class RunFullError(Exception):
    """A workflow run has reached its limit on the number or the total size of its artifacts."""


class ArtifactIndex:
    """Stores each workflow run's artifact records, and derives the runners' tokens for them."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def token_of(self, runner: str) -> str:
        """Returns a runner's token. It is derived from the runner's name, so none has
        to be stored.
        """
        async with self._connection.call() as redis:
            if not (signing_key := await redis.get(_SIGNING_KEY)):
                await redis.set(_SIGNING_KEY, secrets.token_hex(32), nx=True)
                signing_key = await redis.get(_SIGNING_KEY)
        return f"{runner}.{hmac.digest(signing_key.encode(), runner.encode(), 'sha256').hex()}"

    async def get(self, run: RunId, name: str) -> Artifact | None:
        return ARTIFACT.load(text) if (text := await self._field(run, f"a:{name}")) else None

    async def checksums(self, run: RunId, name: str) -> list[str]:
        return (await self._field(run, f"s:{name}")).split()

    async def change(
        self,
        run: RunId,
        name: str,
        how: Callable[[Artifact | None], tuple[Artifact, T]],
        *,
        now: float,
        max_bytes: int,
        checksums: Sequence[str] = (),
    ) -> tuple[Artifact, T]:
        """Updates an artifact by compare-and-swap, calling `how` again after a concurrent change.

        Only the call that seals an artifact passes checksums.
        """
        for _ in range(_TRIES):
            before = ARTIFACT.load(old) if (old := await self._field(run, f"a:{name}")) else None
            after, result = how(before)
            if after == before:
                return after, result
            growth = (after.size or 0) - ((before and before.size) or 0)
            seconds, sums = max(math.ceil(after.expires_at - now), 1), " ".join(checksums)
            words = name, old, ARTIFACT.dump(after), sums, seconds, growth, MAX_PER_RUN, max_bytes
            async with self._connection.call() as redis:
                outcome = await redis.eval(_SWAP, 1, key("artifacts", run.key), *words)
            if outcome == "done":
                return after, result
            if outcome == "many":
                raise RunFullError(f"a run may have {MAX_PER_RUN} artifacts. Upload fewer")
            if outcome == "large":
                raise RunFullError("this run's artifacts would pass the fleet's max_per_run")
        raise StoreError("too many jobs are changing this artifact at once")

    async def _field(self, run: RunId, field: str) -> str:
        async with self._connection.call() as redis:
            return str(await redis.hget(key("artifacts", run.key), field) or "")
