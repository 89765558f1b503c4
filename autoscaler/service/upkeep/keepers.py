"""The three keepers, as the scheduling loop sees them."""

from collections.abc import Mapping

from autoscaler.fleet import Fleet
from autoscaler.model.clusters import ClusterView
from autoscaler.model.restrictions import Restrictions
from autoscaler.model.timings import Timings
from autoscaler.scheduling.books import Books
from autoscaler.service.upkeep.admissions import Admissions
from autoscaler.service.upkeep.maintenance import MaintenanceKeeper
from autoscaler.service.upkeep.node_probes import ProbeController
from autoscaler.service.upkeep.nodes import NodeController
from autoscaler.service.workforce import Workforce
from autoscaler.store import Store


class Keepers:
    def __init__(self, store: Store, timings: Timings) -> None:
        self.admissions = Admissions(store)
        self.nodes = NodeController(store, timings)
        self.maintenance = MaintenanceKeeper(store, timings)
        self._timings = timings

    async def load(self) -> None:
        """Whenever the books are, since a failed write may or may not have happened."""
        for keeper in (self.admissions, self.nodes, self.maintenance):
            await keeper.load()

    async def run(self, workforce: Workforce) -> None:
        await ProbeController(self.nodes, workforce, self._timings).run()

    async def review(
        self, fleet: Fleet, views: Mapping[str, ClusterView], books: Books, now: float
    ) -> Restrictions:
        """Before each decision. What it changes is in Redis when it returns."""
        return Restrictions(
            await self.admissions.review(fleet, views, books.results, now),
            await self.nodes.review(fleet, views, books.runners, now),
            await self.maintenance.review(fleet, views, now),
        )
