"""The recent outcomes and the running jobs of every node, indexed for comparing like with like."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice

from autoscaler.health.work import Ending, Outcome, Work

MAX_OUTCOMES = 60_000
MIN_PER_CLUSTER, MAX_PER_CLUSTER = 500, 20_000

OWNED, DONATED = "(owned)", "(donated)"
"""A scope is all owned clusters, all donated ones, or one cluster by its name."""

Group = Callable[[Work], Hashable]
"""Returns a key that is equal for the jobs that belong together."""


def same_node(work: Work) -> Hashable:
    return work.node


def same_pool(work: Work) -> Hashable:
    return work.pool, work.template


def same_job(work: Work) -> Hashable:
    return work.repository, work.workflow, work.name


def same_job_and_cluster(work: Work) -> Hashable:
    return work.repository, work.workflow, work.name, work.cluster


def same_commit(work: Work) -> Hashable:
    return work.repository, work.commit


def same_suite_and_commit(work: Work) -> Hashable:
    return work.repository, work.commit, work.suite


def same_suite_and_branch(work: Work) -> Hashable:
    return work.repository, work.branch, work.suite


_COMMIT_GROUPS = same_commit, same_suite_and_commit
_JOB_GROUPS = *_COMMIT_GROUPS, same_job, same_job_and_cluster, same_suite_and_branch


class OutcomeHistory:
    """Keeps each cluster's latest outcomes and its running jobs, in lists by group and scope.

    Each cluster has a bound of its own, so a busy one cannot push out another's history.
    """

    def __init__(self) -> None:
        self.now = 0.0
        """The time of the latest outcome."""
        self._capacity = MAX_PER_CLUSTER
        self._by_cluster: dict[str, deque[Outcome]] = {}
        self._nodes = defaultdict[str, Counter[str]](Counter)
        self._ended: dict[Hashable, list[Outcome]] = {}
        self._runners: dict[str, Work] = {}
        self._running: dict[Hashable, dict[str, Work]] = {}

    def share_among(self, clusters: int) -> None:
        share = MAX_OUTCOMES // max(clusters, 1)
        self._capacity = min(max(share, MIN_PER_CLUSTER), MAX_PER_CLUSTER)

    def add(self, outcome: Outcome) -> None:
        kept = self._by_cluster.setdefault(outcome.cluster, deque())
        kept.append(outcome)
        self._nodes[outcome.cluster][outcome.node] += 1
        for key in (_node_key(outcome.cluster, outcome.node), *_peer_keys(outcome)):
            self._ended.setdefault(key, []).append(outcome)
        self.now = max(self.now, outcome.ended)
        for _ in range(min(len(kept) - self._capacity, 2)):  # a lower bound takes effect gradually
            self._drop(kept.popleft())

    def set_running(self, runner: str, work: Work | None) -> None:
        """Records the job that a runner is running, or None once it has stopped."""
        keys = _running_keys(work) if work else []
        if before := self._runners.pop(runner, None):
            for key in _running_keys(before):
                if key not in keys:  # in the other lists it keeps its place
                    del self._running[key][runner]
                    if not self._running[key]:
                        del self._running[key]
        if work:
            self._runners[runner] = work
            for key in keys:
                self._running.setdefault(key, {})[runner] = work

    def exclude_from_peers(self, failures: Iterable[Outcome]) -> None:
        """Stops a bad node's failures from explaining those of the next bad node."""
        for failure in failures:
            self._unlist(failure, _peer_keys(failure))

    def forget_running(self) -> None:
        self._runners.clear()
        self._running.clear()

    def forget_node(self, cluster: str, node: str) -> None:
        """Clears the node's own record. Its outcomes still serve as peers of other nodes."""
        self._ended.pop(_node_key(cluster, node), None)

    def forget_cluster(self, cluster: str) -> None:
        for outcome in self._by_cluster.pop(cluster, ()):
            self._drop(outcome)
        self._nodes.pop(cluster, None)

    def node_count(self, cluster: str) -> int:
        return len(self._nodes.get(cluster, ()))

    def latest(self, cluster: str) -> Iterator[Outcome]:
        """Returns the cluster's outcomes, newest first."""
        return reversed(self._by_cluster.get(cluster, ()))

    def on_node(self, cluster: str, node: str) -> Sequence[Outcome]:
        return self._ended.get(_node_key(cluster, node), ())

    def ended(self, group: Group, like: Work, scope: str) -> Sequence[Outcome]:
        """Returns the outcomes in the same group as `like`, oldest first."""
        return self._ended.get((group, scope, group(like)), ())

    def running(self, group: Group, like: Work, scope: str, limit: int) -> Iterator[Work]:
        """Returns the running jobs in the same group as `like`, newest first."""
        return islice(reversed(self._running.get((group, scope, group(like)), {}).values()), limit)

    def _drop(self, outcome: Outcome) -> None:
        counts = self._nodes[outcome.cluster]
        counts[outcome.node] -= 1
        if not counts[outcome.node]:
            del counts[outcome.node]
        self._unlist(outcome, (_node_key(outcome.cluster, outcome.node), *_peer_keys(outcome)))

    def _unlist(self, outcome: Outcome, keys: Iterable[Hashable]) -> None:
        for key in keys:
            if outcome in (listed := self._ended.get(key, [])):
                listed.remove(outcome)
                if not listed:
                    del self._ended[key]


def _node_key(cluster: str, node: str) -> Hashable:
    return same_node, cluster, node


def _keys(work: Work, groups: Iterable[Group]) -> list[Hashable]:
    scopes = (OWNED,) if work.owned else (DONATED, work.cluster)
    pool = same_pool, work.cluster, same_pool(work)
    return [pool] + [(group, scope, group(work)) for group in groups for scope in scopes]


def _peer_keys(outcome: Outcome) -> list[Hashable]:
    return _keys(outcome, () if outcome.ending is Ending.NOT_STARTED else _JOB_GROUPS)


def _running_keys(work: Work) -> list[Hashable]:
    return [_node_key(work.cluster, work.node), *_keys(work, _COMMIT_GROUPS)]
