"""Stores the gateway's tokens, its runner registrations and its audit trail."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from autoscaler.model.gateway import GatewayPass
from autoscaler.store.codec import GATEWAY_PASS, ONBOARDING
from autoscaler.store.connection import Command, Connection, key
from autoscaler.store.lease import Fence, milliseconds
from autoscaler.store.register import Register

PASS_LIFETIME_SECONDS = 86400  # renewed for as long as the cluster can be written to
_AUDIT = key("gateway", "audit")
_AUDIT_LENGTH = 100_000


class GatewayRecords:
    """The gateway's records in Redis. Only the leader writes tokens; any replica writes
    the rest.
    """

    def __init__(self, connection: Connection, fence: Fence) -> None:
        self._connection, self._fence = connection, fence
        self._admissions = Register(connection, fence, "admissions", ONBOARDING)

    async def admit(self, gateway_pass: GatewayPass) -> None:
        siblings, text = _siblings(gateway_pass), GATEWAY_PASS.dump(gateway_pass)
        await self._fence.write(
            [
                ("SET", _pass(gateway_pass.digest), text, "EX", PASS_LIFETIME_SECONDS),
                ("SADD", siblings, gateway_pass.digest),
                ("EXPIRE", siblings, PASS_LIFETIME_SECONDS),
            ]
        )

    async def supersede(self, current: GatewayPass, overlap_seconds: float) -> None:
        """Expires the namespace's earlier tokens, once the calls that use them have had time to
        end.
        """
        siblings, commands = _siblings(current), list[Command]()
        for digest in set(await self._fence.read("SMEMBERS", siblings)) - {current.digest}:
            commands.append(("PEXPIRE", _pass(digest), milliseconds(overlap_seconds), "LT"))
            commands.append(("SREM", siblings, digest))
        if commands:
            await self._fence.write(commands)

    async def find(self, digest: str) -> GatewayPass | None:
        async with self._connection.call() as redis:
            text = await redis.get(_pass(digest))
        if not text:
            return None
        found = GATEWAY_PASS.load(text)
        return None if await self.is_shut_out(found.cluster, found.made_at) else found

    async def is_shut_out(self, cluster: str, token_made_at: float) -> bool:
        admission = await self._admissions.get(cluster)
        return admission is not None and not admission.honours(token_made_at)

    async def count_registration(self, runner: str, change: int = 1) -> int:
        counter = key("gateway", "registrations", runner)
        async with self._connection.call() as redis, redis.pipeline() as transaction:
            count, _ = await transaction.incrby(counter, change).expire(counter, 3600).execute()
        return int(count)

    async def note_registered(self, runner: str) -> None:
        async with self._connection.call() as redis:
            await redis.set(key("gateway", "registered", runner), 1, ex=3600)

    async def registered(self, runners: Sequence[str]) -> list[str]:
        """Returns those of the runners that the gateway has registered within the last hour."""
        async with self._connection.call() as redis:
            marks = await redis.mget([key("gateway", "registered", name) for name in runners])
        return [name for name, mark in zip(runners, marks, strict=True) if mark]

    async def note_agent(
        self, target: str | None, agent_id: int, runner: str, seconds: int
    ) -> None:
        async with self._connection.call() as redis:
            await redis.set(key("gateway", "agent", target or "", agent_id), runner, ex=seconds)

    async def agent_name(self, target: str | None, agent_id: int) -> str | None:
        """Returns the name of the runner that got this id through the gateway."""
        async with self._connection.call() as redis:
            name: str | None = await redis.get(key("gateway", "agent", target or "", agent_id))
        return name

    async def audit(self, entry: Mapping[str, object]) -> None:
        async with self._connection.call() as redis:
            await redis.xadd(_AUDIT, {"entry": json.dumps(entry)}, maxlen=_AUDIT_LENGTH)

    async def audit_trail(self, count: int) -> list[dict[str, Any]]:
        """Returns the latest audit entries, newest first."""
        async with self._connection.call() as redis:
            rows = await redis.xrevrange(_AUDIT, count=count)
        return [json.loads(fields["entry"]) for _, fields in rows]


def _pass(digest: str) -> str:
    return key("gateway", "pass", digest)


def _siblings(gateway_pass: GatewayPass) -> str:
    return key("gateway", "passes", gateway_pass.cluster, gateway_pass.namespace)
