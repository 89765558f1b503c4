"""Every cluster's admission, kept in step with Redis and with what the clusters show."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping

from autoscaler.fleet import Fleet
from autoscaler.model.clusters import ClusterView
from autoscaler.model.jobs import Result, ResultKey
from autoscaler.model.onboarding import Onboarding, Stage
from autoscaler.onboarding import stages as rules
from autoscaler.service.reports.audit import audit_log
from autoscaler.store import Store
from autoscaler.store.codec import ADMISSION


class OnboardingController:
    def __init__(self, store: Store) -> None:
        self.records: dict[str, Onboarding] = {}
        self._register = store.register("admissions", ADMISSION)
        self._writing = asyncio.Lock()

    async def load(self) -> None:
        async with self._writing:
            self.records = await self._register.all()

    def may_hold_token(self, cluster: str, view: ClusterView) -> bool:
        """Asked between passes too, so that an impostor never gets one."""
        if (admission := self.records.get(cluster)) is None:
            return True
        seen = view.identity
        return not (admission.is_shut_out or (seen and rules.differs(admission.pinned, seen)))

    @property
    def revoked(self) -> set[str]:
        return {name for name, record in self.records.items() if record.stage is Stage.REVOKED}

    async def change(self, cluster: str, how: Callable[[Onboarding | None], Onboarding]) -> None:
        async with self._writing:
            # From Redis, since an earlier write may have happened without our hearing of it.
            await self._store({cluster: how(await self._register.get(cluster))})

    async def review(
        self,
        fleet: Fleet,
        views: Mapping[str, ClusterView],
        results: Mapping[ResultKey, int],
        now: float,
    ) -> dict[str, Onboarding]:
        async with self._writing:
            reviewed = {
                name: self._reviewed(fleet, name, views.get(name), results, now)
                for name in fleet.clusters
                if fleet.is_donated(name) or name in self.records
            }
            await self._store({n: a for n, a in reviewed.items() if self.records.get(n, a) != a})
        return reviewed

    def _reviewed(
        self,
        fleet: Fleet,
        name: str,
        view: ClusterView | None,
        results: Mapping[ResultKey, int],
        now: float,
    ) -> Onboarding:
        donated = fleet.is_donated(name)
        if (admission := self.records.get(name)) is None:
            # Never stored, or after a loss it would win over what a backup says.
            return rules.newcomer(0, donated=donated)
        admission = rules.under_trust(admission, now, donated=donated)
        if view and view.reachable and view.identity:
            admission = rules.after_seeing(admission, view.identity)
        if admission.stage is Stage.PROBATION:
            totals = totals_of(name, results)
            admission = rules.after_jobs(admission, totals, fleet.probation.jobs, now)
        return admission

    async def _store(self, changed: Mapping[str, Onboarding]) -> None:
        await self._register.write(changed)
        for name, admission in changed.items():
            before = self.records.get(name)
            if before is None or before.stage is not admission.stage:
                audit_log.info("cluster %r is now %s", name, admission.stage)
            if admission.impostor and not (before and before.impostor):
                audit_log.error("cluster %r is not the one that was admitted", name)
        self.records = self.records | dict(changed)


def totals_of(cluster: str, results: Mapping[ResultKey, int]) -> dict[Result, int]:
    totals = defaultdict[Result, int](int)
    for tally, count in results.items():
        if tally.cluster == cluster:
            totals[tally.result] += count
    return dict(totals)
