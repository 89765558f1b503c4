"""Everything that touches GitHub or a cluster on the scheduler's behalf."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial

from autoscaler.fleet import Fleet
from autoscaler.model.clusters import (
    CONNECTING,
    ClusterAdapter,
    ClusterAddress,
    ClusterError,
    ClusterView,
)
from autoscaler.model.jobs import Job
from autoscaler.model.nodes import Probe
from autoscaler.model.rollouts import Offer, Rollout
from autoscaler.model.runners import Runner
from autoscaler.model.timings import Timings
from autoscaler.scheduling import Plan, Snapshot
from autoscaler.scheduling.avoidance import avoided_nodes
from autoscaler.scheduling.census import Home
from autoscaler.scheduling.demand import pool_of
from autoscaler.service.cluster_worker import ClusterWorker
from autoscaler.service.footprint import Footprint
from autoscaler.service.github_worker import GitHubWorker
from autoscaler.service.inbox import Inbox
from autoscaler.service.pools import Pools
from autoscaler.service.targets import Targets
from autoscaler.service.tasks import Crew
from autoscaler.service.upkeep.admissions import Admissions
from autoscaler.service.watchlist import Watchlist
from autoscaler.store import Store


@dataclass(frozen=True)
class Outside:
    """The way to GitHub and to the clusters. An observing service has none."""

    targets: Targets
    cluster: Callable[[ClusterAddress], ClusterAdapter]
    footprint: Footprint = field(default_factory=Footprint)


class Workforce:
    def __init__(
        self,
        tasks: asyncio.TaskGroup,
        outside: Outside,
        store: Store,
        inbox: Inbox,
        timings: Timings,
        capacity: Callable[[str], int],
        admissions: Admissions,
    ) -> None:
        self._admissions = admissions
        self.targets, self.footprint = outside.targets, outside.footprint
        self.pools = Pools(tasks, self.targets, self.footprint, store, inbox, timings, capacity)
        self._github: Crew[tuple[str | None], GitHubWorker] = Crew(
            tasks, lambda _, spec: GitHubWorker(outside.targets, *spec, store, inbox, timings)
        )
        self._rollouts: Mapping[Offer, Rollout] = {}
        self._templates: Mapping[str, str] = {}
        self._watchlist = Watchlist(self.footprint)
        self._clusters: Crew[ClusterAddress, ClusterWorker] = Crew(
            tasks,
            lambda _, at: ClusterWorker(
                at,
                outside.cluster(at),
                store,
                inbox,
                timings,
                len(self._watchlist.addresses),
                admissions.may_hold_token,
            ),
        )

    def staff(self, fleet: Fleet, occupied: Collection[Home]) -> None:
        """A cluster or namespace that leaves the fleet file is watched until its runners end."""
        self.pools.staff(fleet)
        self._watchlist.follow(fleet, occupied, self._admissions.revoked)
        self._clusters.staff(self._watchlist.addresses)
        self._github.staff({target or "": (target,) for target in self._watchlist.targets})

    @property
    def github(self) -> Collection[GitHubWorker]:
        return self._github.workers.values()

    def cluster_views(self) -> dict[str, ClusterView]:
        workers = self._clusters.workers.items()
        return {name: self._watchlist.annotated(name, worker.view()) for name, worker in workers}

    async def probe(
        self, cluster: str, namespace: str, pool: str, node: str, seconds: float
    ) -> Probe:
        if (worker := self._clusters.workers.get(cluster)) is None:
            raise ClusterError(f"{cluster} is not connected")
        body = None
        if (rollout := self._rollouts.get((cluster, pool))) and rollout.namespace == namespace:
            body = self._templates.get(rollout.in_use.id)
        return await worker.probe(namespace, pool, node, seconds, body)

    def connecting(self) -> bool:
        return any(
            CONNECTING.problem == view.problem
            or (
                view.reachable
                and self._admissions.may_hold_token(name, view)
                and not view.closed
                and CONNECTING.problem in view.gateway_problems.values()
            )
            for name, view in self.cluster_views().items()
        )

    def act(self, plan: Plan, runners: Collection[Runner], templates: Mapping[str, str]) -> None:
        snapshot = plan.board.snapshot
        self.pools.hear_runners(snapshot.runners)
        self._rollouts, self._templates = snapshot.rollouts, templates
        self._watchlist.review(snapshot)
        by_cluster = defaultdict(list)
        for runner in runners:
            by_cluster[runner.cluster].append(runner)
        for name, worker in self._clusters.workers.items():
            view, avoided = snapshot.view(name), partial(avoided_nodes, snapshot, name)
            worker.act(by_cluster[name], view, snapshot.fleet, templates, avoided, snapshot.now)
        for name, github in self._github.workers.items():
            checks = (job for job in plan.checks if _target_of(job, snapshot) == (name or None))
            own = (runner for runner in runners if runner.target == (name or None))
            github.act(own, checks, snapshot.now)


def _target_of(job: Job, snapshot: Snapshot) -> str | None:
    pool = pool_of(job, snapshot)
    return snapshot.fleet.pools[pool].github_target if pool else None
