"""The order in which nodes are assessed."""

from dataclasses import dataclass
from math import inf

NodeKey = tuple[str, str]
"""A cluster, and one of its nodes."""

MAX_QUEUED = 1000  # nodes of one cluster
MIN_DELAY_SECONDS, DELAY_PER_SECOND = 10, 0.1
MAX_RECENT_SECONDS = 300


@dataclass(frozen=True, slots=True)
class _Delay:
    until: float
    ends_on_pass: bool


class EvaluationQueue:
    """Holds the nodes to assess. Clusters take turns, so one in trouble delays no other."""

    def __init__(self) -> None:
        self._due: dict[str, dict[str, None]] = {}
        self._delayed: dict[str, dict[str, _Delay]] = {}
        self._next_due = inf

    def add(self, key: NodeKey) -> None:
        cluster, node = key
        if len(nodes := self._due.setdefault(cluster, {})) < MAX_QUEUED:
            nodes[node] = None
            self._delayed.get(cluster, {}).pop(node, None)

    def add_later(self, key: NodeKey, now: float, last_failure: float, ends_on_pass: bool) -> None:
        """Delays a node the longer the older its last failure is, since less is likely to change.

        With `ends_on_pass`, a job that passes on another node of its cluster ends the delay.
        That holds only while the failure is recent, or an idle node would be assessed for ever.
        """
        cluster, node = key
        until = now + max(MIN_DELAY_SECONDS, DELAY_PER_SECOND * (now - last_failure))
        if len(nodes := self._delayed.setdefault(cluster, {})) < MAX_QUEUED:
            nodes[node] = _Delay(until, ends_on_pass and now - last_failure <= MAX_RECENT_SECONDS)
            self._next_due = min(self._next_due, until)

    def on_pass(self, key: NodeKey) -> None:
        cluster, passed_on = key
        for node, delay in list(self._delayed.get(cluster, {}).items()):
            if delay.ends_on_pass and node != passed_on:
                self.add((cluster, node))

    def pop(self, now: float) -> NodeKey | None:
        if now >= self._next_due:
            self._end_delays(now)
        if not self._due:
            return None
        nodes = self._due.pop(cluster := next(iter(self._due)))
        del nodes[node := next(iter(nodes))]
        if nodes:
            self._due[cluster] = nodes
        return cluster, node

    def forget_cluster(self, cluster: str) -> None:
        self._due.pop(cluster, None)
        self._delayed.pop(cluster, None)

    def _end_delays(self, now: float) -> None:
        self._next_due = inf
        for cluster, nodes in self._delayed.items():
            for node, delay in list(nodes.items()):
                if delay.until <= now:
                    self.add((cluster, node))
                if node in nodes:
                    self._next_due = min(self._next_due, delay.until)
