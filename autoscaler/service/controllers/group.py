"""The three keepers, as the scheduling loop sees them."""

from collections.abc import Mapping

from autoscaler.fleet import Fleet
from autoscaler.model.clusters import ClusterView
from autoscaler.model.restrictions import Restrictions
from autoscaler.model.timings import Timings
from autoscaler.service.controllers.actuator import Actuator
from autoscaler.service.controllers.maintenance import MaintenanceController
from autoscaler.service.controllers.nodes.controller import NodeController
from autoscaler.service.controllers.nodes.probes import ProbeController
from autoscaler.service.controllers.onboarding import OnboardingController
from autoscaler.state.fleet_state import FleetState
from autoscaler.store import Store


class Controllers:
    def __init__(self, store: Store, timings: Timings) -> None:
        self.admissions = OnboardingController(store)
        self.nodes = NodeController(store, timings)
        self.maintenance = MaintenanceController(store, timings)
        self._timings = timings

    async def load(self) -> None:
        """Whenever the books are, since a failed write may or may not have happened."""
        for controller in (self.admissions, self.nodes, self.maintenance):
            await controller.load()

    async def run(self, actuator: Actuator) -> None:
        await ProbeController(self.nodes, actuator, self._timings).run()

    async def review(
        self, fleet: Fleet, views: Mapping[str, ClusterView], fleet_state: FleetState, now: float
    ) -> Restrictions:
        """Before each decision. What it changes is in Redis when it returns."""
        return Restrictions(
            await self.admissions.review(fleet, views, fleet_state.results, now),
            await self.nodes.review(fleet, views, fleet_state.runners, now),
            await self.maintenance.review(fleet, views, now),
        )
