"""Which node's case is heard next. Clusters take turns, so one in trouble holds up no other."""

from dataclasses import dataclass
from math import inf

Place = tuple[str, str]
"""A cluster, and one of its nodes."""

_MOST_WAITING = 1000  # nodes of one cluster
_SHORTEST_WAIT, _WAIT_PER_SECOND = 10, 0.1


@dataclass(frozen=True, slots=True)
class _Adjournment:
    until: float
    for_a_witness: bool


class Docket:
    def __init__(self) -> None:
        self._due: dict[str, dict[str, None]] = {}
        self._adjourned: dict[str, dict[str, _Adjournment]] = {}
        self._next_resumption = inf

    def call(self, place: Place) -> None:
        cluster, node = place
        if len(nodes := self._due.setdefault(cluster, {})) < _MOST_WAITING:
            nodes[node] = None
            self._adjourned.get(cluster, {}).pop(node, None)

    def adjourn(self, place: Place, now: float, last_failure: float, for_a_witness: bool) -> None:
        """The older its last failure, the less is likely to change, and the longer it waits."""
        cluster, node = place
        until = now + max(_SHORTEST_WAIT, _WAIT_PER_SECOND * (now - last_failure))
        if len(nodes := self._adjourned.setdefault(cluster, {})) < _MOST_WAITING:
            nodes[node] = _Adjournment(until, for_a_witness)
            self._next_resumption = min(self._next_resumption, until)

    def witness_came(self, place: Place) -> None:
        cluster, witness = place
        for node, adjournment in list(self._adjourned.get(cluster, {}).items()):
            if adjournment.for_a_witness and node != witness:
                self.call((cluster, node))

    def next(self, now: float) -> Place | None:
        if now >= self._next_resumption:
            self._resume(now)
        if not self._due:
            return None
        nodes = self._due.pop(cluster := next(iter(self._due)))
        del nodes[node := next(iter(nodes))]
        if nodes:
            self._due[cluster] = nodes
        return cluster, node

    def forget_cluster(self, cluster: str) -> None:
        self._due.pop(cluster, None)
        self._adjourned.pop(cluster, None)

    def _resume(self, now: float) -> None:
        self._next_resumption = inf
        for cluster, nodes in self._adjourned.items():
            for node, adjournment in list(nodes.items()):
                if adjournment.until <= now:
                    self.call((cluster, node))
                if node in nodes:
                    self._next_resumption = min(self._next_resumption, adjournment.until)
