"""What the controllers of onboarding, nodes and maintenance have in common.

Each keeps its records in a `StoredRecords`, and reconciles them before every decision. A write that
fails there fails the pass, and the loop calls `load` and tries again. A write that an admin route
asked for fails only that request. The node controller also keeps what it could not yet store.
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from autoscaler.fleet import Fleet
from autoscaler.model.clusters import ClusterView
from autoscaler.state.fleet_state import FleetState
from autoscaler.store.register import Register

Record = TypeVar("Record")
Result_co = TypeVar("Result_co", covariant=True)


@dataclass(frozen=True)
class Context:
    """What a controller may look at when it reconciles."""

    fleet: Fleet
    clusters: Mapping[str, ClusterView]
    state: FleetState
    """As the last pass left it, since this pass has yet to apply its events."""
    now: float


class Controller(Protocol[Result_co]):
    """Keeps one kind of record in step with the fleet, and tells the scheduler what it forbids."""

    async def load(self) -> None:
        """Read the records from Redis. A write that failed may have happened all the same."""

    async def reconcile(self, context: Context) -> Result_co:
        """Bring the records up to date, and store them before returning."""


class StoredRecords(Generic[Record]):
    """Records by key, in memory and in Redis. Memory changes only after Redis has."""

    def __init__(
        self,
        register: Register[Record],
        on_change: Callable[[str, Record | None, Record | None], None] = lambda *change: None,
    ) -> None:
        self.by_key: Mapping[str, Record] = {}
        self._register, self._on_change, self._lock = register, on_change, asyncio.Lock()

    async def load(self) -> None:
        async with self._lock:
            self.by_key = await self._register.all()

    async def write(self, changes: Callable[[], Mapping[str, Record | None]]) -> None:
        """Store what `changes` returns once no other write is under way. None removes a record."""
        async with self._lock:
            await self._write(changes())

    async def update(
        self, key: str, how: Callable[[Record | None], Record | None]
    ) -> Record | None:
        """Change one record, as Redis has it: the answer to an earlier write may have been lost."""
        async with self._lock:
            if (stored := await self._register.get(key)) != self.by_key.get(key):
                self._remember({key: stored})
            if (record := how(stored)) != stored:
                await self._write({key: record})
            return record

    async def _write(self, changes: Mapping[str, Record | None]) -> None:
        if changes:
            await self._register.write(changes)
            self._remember(changes)

    def _remember(self, changes: Mapping[str, Record | None]) -> None:
        before, merged = self.by_key, {**self.by_key, **changes}
        self.by_key = {key: record for key, record in merged.items() if record is not None}
        for key, record in changes.items():
            self._on_change(key, before.get(key), record)
