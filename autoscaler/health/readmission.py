"""Chooses the probe for a quarantined node, and checks what it found."""

from collections.abc import Iterator

from autoscaler.fleet import Fleet, Resources
from autoscaler.fleet.quantities import GPU
from autoscaler.model.nodes import Node, Probe


def shortfalls(probe: Probe, promised: Resources) -> Iterator[tuple[str, str]]:
    """Yields `cpus` or `gpus`, with a message, for each that the probe found too few of."""
    cpus, gpus = promised.get("cpu", 0) / 1000, promised.get(GPU, 0) // 1000
    if probe.cpus < cpus:
        yield "cpus", f"it found {probe.cpus:g} of {cpus:g} CPUs"
    if probe.gpus < gpus:
        yield "gpus", f"it found {probe.gpus} of {gpus} working GPUs"


def pool_to_probe(fleet: Fleet, cluster: str, node: Node | None, known: str | None) -> str | None:
    """Returns the pool that ran on the node, or else the smallest that suits its devices."""
    offered = fleet.clusters[cluster].pools
    if known in offered:
        return known
    has_gpus = bool(node and node.devices.get(GPU))

    def misfit(pool: str) -> tuple[bool, int, int, str]:
        size = fleet.pools[pool].resources
        return bool(size.get(GPU)) != has_gpus, size.get(GPU, 0), size.get("cpu", 0), pool

    return min(offered, key=misfit, default=None)
