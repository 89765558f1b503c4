"""The maintenance windows in effect, from all of their sources, and the train's record."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import inf

from autoscaler.fleet import Fleet
from autoscaler.model.clusters import ClusterView
from autoscaler.model.maintenance import Source, Train, Window
from autoscaler.model.timings import Timings
from autoscaler.scheduling.maintenance import planned_windows
from autoscaler.service.controllers.cloud_notices import Notices
from autoscaler.service.reports.audit import audit_log
from autoscaler.store import Store
from autoscaler.store.codec import TRAIN, WINDOW

_LATEST = "latest"
_READING_TICKS = 2


class MaintenanceController:
    def __init__(self, store: Store, timings: Timings) -> None:
        self.added: dict[str, Window] = {}
        """Through the API, by id."""
        self.train: Train | None = None
        self._windows, self._trains = (
            store.register("windows", WINDOW),
            store.register("train", TRAIN),
        )
        self._timings, self._writing = timings, asyncio.Lock()
        self._notices: dict[str, Notices] = {}
        self._fleet: Fleet | None = None
        self._planned, self._planned_until = list[Window](), 0.0

    async def load(self) -> None:
        async with self._writing:
            self.added, self.train = await self._windows.all(), await self._trains.get(_LATEST)

    async def set_windows(self, changes: Mapping[str, Window | None]) -> None:
        async with self._writing:
            await self._windows.write(changes)
            self.added = await self._windows.all()

    async def drive(self, how: Callable[[Train | None], Train | None]) -> Train | None:
        async with self._writing:
            # From Redis, since an earlier write may have happened without our hearing of it.
            before = self.train = await self._trains.get(_LATEST)
            if (train := how(before)) != before:
                await self._trains.write({_LATEST: train})
                self.train = train
                _narrate(before, train)
        return train

    async def review(
        self, fleet: Fleet, views: Mapping[str, ClusterView], now: float
    ) -> Mapping[str, Sequence[Window]]:
        if over := [key for key, window in self.added.items() if (window.ends or inf) <= now]:
            await self.set_windows(dict.fromkeys(over))
        by_cluster = defaultdict[str, list[Window]](list)
        for window in sorted(self._all(fleet, views, now), key=lambda window: window.starts):
            if window.cluster in fleet.clusters:
                by_cluster[window.cluster].append(window)
        return dict(by_cluster)

    def _all(self, fleet: Fleet, views: Mapping[str, ClusterView], now: float) -> Iterator[Window]:
        if fleet is not self._fleet:
            pause = _READING_TICKS * self._timings.tick
            self._notices = {name: Notices(name, pause) for name in fleet.clusters}
        if fleet is not self._fleet or now >= self._planned_until:
            self._fleet, self._planned = fleet, list(planned_windows(fleet, now, now))
            self._planned_until = min((w.ends or inf for w in self._planned), default=inf)
        yield from (*self._planned, *self.added.values())
        if self.train and (held := self.train.holds(now)):
            since = min(self.train.step_since, now)
            yield Window(held, since, None, "the maintenance train", source=Source.TRAIN)
        for name, notices in self._notices.items():
            if (view := views.get(name)) and view.reachable:
                notices.hear(fleet.clusters[name].provider, view.nodes, now)
            yield from notices.windows


def _narrate(before: Train | None, train: Train | None) -> None:
    if train and train.halted and not (before and before.halted):
        audit_log.error("the maintenance train has halted: %r", train.halted)
    elif train and not (before and (before.step, before.cluster) == (train.step, train.cluster)):
        audit_log.info("maintenance train: %s cluster=%r", train.step, train.cluster)
