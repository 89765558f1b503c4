"""What these routes need of the admin API."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from autoscaler.errors import suggest
from autoscaler.scheduling import Plan
from autoscaler.service.config.fleet_file import FleetSource
from autoscaler.service.loop import Leader
from autoscaler.service.runtime.http import RefusalError


@dataclass(frozen=True)
class AdminContext:
    source: FleetSource
    leader: Callable[[], Leader]
    plan: Callable[[], Awaitable[Plan]]
    """The latest. Once there is one, the keepers have been loaded."""
    next_pass: Callable[[], Awaitable[None]]
    """Returns once what has been stored is in effect."""

    def known_cluster(self, name: str) -> str:
        if name not in (clusters := self.source.fleet.clusters):
            raise RefusalError(404, f"no cluster is called '{name}'. {suggest(name, clusters)}")
        return name
