"""A simulated cluster's scheduler and probes: which node a pod gets, and what it finds there."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from autoscaler.model.nodes import Node, Probe

_PLENTY = 1024  # the simulation does not know how large a pool's jobs are


class Spread:
    """Schedules a pod on the emptiest node, and breaks ties by the fewest pods so far."""

    def __init__(self) -> None:
        self._turns = Counter[str]()

    def choose(
        self, nodes: Mapping[str, Node], avoid: Collection[str], taken: Iterable[str | None]
    ) -> str | None:
        load = Counter(taken)
        usable = (name for name, node in nodes.items() if takes_pods(node) and name not in avoid)
        chosen = min(usable, key=lambda name: (load[name], self._turns[name]), default=None)
        if chosen:
            self._turns[chosen] += 1
        return chosen


def takes_pods(node: Node) -> bool:
    return node.ready and not node.unschedulable


def finding(node: Node | None, *, pods_start: bool) -> Probe:
    """Returns a probe's default result on a node."""
    if node is None or not takes_pods(node):
        return Probe("its pod found no node")
    if not pods_start:
        return Probe("its pod did not start", node.name)
    working = sum(node.devices.values()) - sum(node.unhealthy_devices.values())
    return Probe(node=node.name, cpus=_PLENTY, gpus=working if node.devices else _PLENTY)
