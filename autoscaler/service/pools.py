"""The pools' listeners, and what the scheduler has heard from them."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from autoscaler.fleet import Fleet
from autoscaler.fleet.schema.github import ScaleSetAddress
from autoscaler.github.listener import Listener, NotHandledError
from autoscaler.model.scale_sets import Notice, ScaleSetView, Statistics
from autoscaler.model.timings import Timings
from autoscaler.scheduling.books import Books
from autoscaler.service.inbox import Inbox
from autoscaler.service.targets import Targets
from autoscaler.service.tasks import Crew
from autoscaler.store import Store, StoreError


class Pools:
    """The audience of every listener."""

    def __init__(
        self,
        tasks: asyncio.TaskGroup,
        targets: Targets,
        store: Store,
        inbox: Inbox,
        timings: Timings,
        capacity: Callable[[str], int],
    ) -> None:
        self._store, self._inbox, self._capacity = store, inbox, capacity
        self._fleet: Fleet | None = None
        self._labels: dict[str, tuple[str, ...]] = {}
        self._statistics: dict[str, Statistics] = {}
        self._targets = targets
        self._addresses: dict[str, ScaleSetAddress] = {}
        self._crew: Crew[ScaleSetAddress, Listener] = Crew(
            tasks, lambda pool, at: Listener(targets[at.target], pool, at, self, timings)
        )

    def staff(self, fleet: Fleet) -> None:
        """Weights, limits and labels are read as they are needed, and restart no listener."""
        if fleet is not self._fleet:
            self._follow(fleet)
        self._crew.staff(self._addresses)

    def _follow(self, fleet: Fleet) -> None:
        self._labels = {pool: fleet.labels_of(pool) for pool in fleet.pools}
        addresses = {pool: fleet.scale_set_of(pool) for pool in fleet.pools}
        self._statistics = {
            pool: statistics
            for pool, statistics in self._statistics.items()
            if addresses.get(pool) == self._addresses.get(pool)
        }
        self._fleet, self._addresses = fleet, addresses

    async def delete_scale_set(self, pool: str, scale_set_id: int) -> None:
        """The pool's next listener creates another."""
        await self._targets[self._addresses[pool].target].delete_scale_set(scale_set_id)
        if pool in self._crew.workers:
            self._crew.dismiss(pool)

    def views(self) -> dict[str, ScaleSetView]:
        return {
            pool: replace(
                listener.view(), statistics=None if listener.stale else self._statistics.get(pool)
            )
            for pool, listener in self._crew.workers.items()
        }

    def labels(self, pool: str) -> tuple[str, ...]:
        return self._labels[pool]

    def capacity(self, pool: str) -> int:
        return self._capacity(pool)

    async def hear(
        self, pool: str, notices: Sequence[Notice], statistics: Statistics | None
    ) -> None:
        def news(books: Books, now: float) -> None:
            # In one step: statistics without their notices would miscount finished jobs.
            books.hear_notices(pool, notices, now)
            if statistics:
                self._statistics[pool] = statistics

        with _or_not_handled():
            await self._inbox.deliver(news)

    async def session_id(self, scale_set: str) -> str | None:
        with _or_not_handled():
            return await self._store.session_id(scale_set)

    async def save_session_id(self, scale_set: str, session_id: str) -> None:
        with _or_not_handled():
            await self._store.save_session_id(scale_set, session_id)


@contextmanager
def _or_not_handled() -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        raise NotHandledError(str(error)) from error
