"""Everything that touches GitHub or a cluster on the scheduler's behalf."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass

from autoscaler.fleet import Fleet
from autoscaler.github.actions import Actions
from autoscaler.model.clusters import CONNECTING, ClusterAdapter, ClusterAddress, ClusterView
from autoscaler.model.gateway import GATEWAY_PATH
from autoscaler.model.runners import Runner, RunnerState
from autoscaler.model.timings import Timings
from autoscaler.scheduling import Plan
from autoscaler.service.cluster_worker import ClusterWorker
from autoscaler.service.github_worker import GitHubWorker
from autoscaler.service.inbox import Inbox
from autoscaler.service.pools import Pools
from autoscaler.service.tasks import Crew
from autoscaler.store import Store


@dataclass(frozen=True)
class Outside:
    """The way to GitHub and to the clusters. An observing service has none."""

    actions: Actions
    cluster: Callable[[ClusterAddress], ClusterAdapter]


class Workforce:
    def __init__(
        self,
        tasks: asyncio.TaskGroup,
        outside: Outside,
        store: Store,
        inbox: Inbox,
        timings: Timings,
        capacity: Callable[[str], int],
    ) -> None:
        self.actions = outside.actions
        self.pools = Pools(tasks, outside.actions, store, inbox, timings, capacity)
        self._github = GitHubWorker(outside.actions, store, inbox, timings)
        tasks.create_task(self._github.run(), name="GitHub")
        self._addresses: dict[str, ClusterAddress] = {}
        self._clusters: Crew[ClusterAddress, ClusterWorker] = Crew(
            tasks, lambda _, at: ClusterWorker(at, outside.cluster(at), store, inbox, timings)
        )

    def staff(self, fleet: Fleet, runners: Collection[Runner]) -> None:
        """A cluster or namespace that leaves the fleet file is watched until its runners end."""
        namespaces = defaultdict(set, {n: {c.namespace} for n, c in fleet.clusters.items()})
        for runner in runners:
            if runner.state is not RunnerState.GONE:
                namespaces[runner.cluster].add(runner.namespace)
        contexts = {name: address.context for name, address in self._addresses.items()}
        contexts |= {name: cluster.context or name for name, cluster in fleet.clusters.items()}
        self._addresses = {
            name: ClusterAddress(name, contexts[name], frozenset(namespaces[name]))
            for name in namespaces
            if name in contexts
        }
        self._clusters.staff(self._addresses)
        self.pools.staff(fleet)

    def cluster_views(self) -> dict[str, ClusterView]:
        return {name: worker.view() for name, worker in self._clusters.workers.items()}

    def connecting(self) -> bool:
        return any(
            (view.problem or view.gateway_problem) == CONNECTING.problem
            for view in self.cluster_views().values()
        )

    def act(self, plan: Plan, runners: Collection[Runner]) -> None:
        snapshot = plan.board.snapshot
        assert snapshot.fleet.hub
        gateway_url = snapshot.fleet.hub.url + GATEWAY_PATH
        by_cluster = defaultdict(list)
        for runner in runners:
            by_cluster[runner.cluster].append(runner)
        for name, worker in self._clusters.workers.items():
            worker.act(by_cluster[name], snapshot.view(name), gateway_url, snapshot.now)
        self._github.act(runners, plan.checks)
