"""Decides which layers an `infra` command touches, and in what order, without any I/O."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from autoscaler.errors import UserError


class Layer(StrEnum):
    """A layer of infrastructure, in the order in which layers are built."""

    NETWORK = "network"
    CLUSTER = "cluster"
    PLATFORM = "platform"
    HUB = "hub"


@dataclass(frozen=True)
class Unit:
    """One cluster's layer, or the hub. Each has its own OpenTofu state."""

    layer: Layer
    cluster: str = ""

    def __str__(self) -> str:
        return f"{self.cluster}/{self.layer}" if self.cluster else str(self.layer)


HUB = Unit(Layer.HUB)


@dataclass(frozen=True)
class LayerStep:
    """The instruction to apply or destroy one unit."""

    unit: Unit
    destroy: bool = False
    after: tuple[Unit, ...] = ()
    """The step is skipped if one of these units failed earlier in the run."""
    leaving: frozenset[str] = frozenset()
    """For the hub: the clusters to deregister."""


Wave = list[LayerStep]
"""The steps of one layer, which run in parallel."""


@dataclass(frozen=True)
class LayerSelection:
    """The clusters and layers that the user selected. An empty selection means all."""

    clusters: Sequence[str] = ()
    layers: Collection[Layer] = ()

    def covers(self, layer: Layer) -> bool:
        return not self.layers or layer in self.layers


@dataclass(frozen=True)
class LayerGraph:
    """The layers of the selected clusters and the hub, and their dependencies."""

    stacks: Mapping[str, Sequence[Layer]]
    """The layers of each chosen cluster, lowest first."""
    has_hub: bool = False
    hub_cluster: str | None = None
    """The hub's cluster, if the hub is one of the fleet's clusters."""

    def below(self, unit: Unit) -> tuple[Unit, ...]:
        if unit == HUB:
            return (Unit(Layer.CLUSTER, self.hub_cluster),) if self.hub_cluster else ()
        layers = self.stacks[unit.cluster]
        return tuple(Unit(layer, unit.cluster) for layer in layers[: layers.index(unit.layer)])

    def above(self, unit: Unit) -> tuple[Unit, ...]:
        layers = self.stacks[unit.cluster]
        own = (Unit(layer, unit.cluster) for layer in layers[layers.index(unit.layer) + 1 :])
        hosts_hub = unit.cluster == self.hub_cluster and unit.layer is not Layer.PLATFORM
        return (*own, *[HUB] * hosts_hub)

    def units(self, scope: LayerSelection) -> Iterator[Unit]:
        """Yield the selected layers of every cluster. The hub is not included."""
        for cluster, layers in self.stacks.items():
            yield from (Unit(layer, cluster) for layer in layers if scope.covers(layer))


def build_waves(layout: LayerGraph, scope: LayerSelection) -> list[Wave]:
    """Order the steps to build, lowest layer first.

    The hub is applied after any selection of clusters, since it has to register them.
    """
    units = [*layout.units(scope), *[HUB] * (layout.has_hub and scope.covers(Layer.HUB))]
    return _waves([LayerStep(unit, after=layout.below(unit)) for unit in units])


def destroy_waves(
    layout: LayerGraph,
    scope: LayerSelection,
    exists: Callable[[Unit], bool],
    registered: Collection[str],
) -> list[Wave]:
    """Order the steps to destroy: deregister clusters from the hub, then go from the top layer
    down.

    The hub itself is destroyed only with everything else, or if it is selected by name.
    """
    units = [unit for unit in layout.units(scope) if exists(unit)]
    hub_chosen = Layer.HUB in scope.layers or not (scope.layers or scope.clusters)
    hub_goes = layout.has_hub and hub_chosen and exists(HUB)
    to_destroy = {*units, *[HUB] * hub_goes}
    for unit in units:
        for upper in layout.above(unit):
            if upper not in to_destroy and exists(upper):
                raise UserError(
                    f"{upper} stands on {unit}. Destroy it first, with --layer {upper.layer}."
                )
    chosen = layout.stacks if scope.covers(Layer.PLATFORM) else ()
    leaving = frozenset(name for name in chosen if name in registered)
    if leaving and not layout.has_hub:
        raise UserError(
            f"the hub still has {min(leaving)} registered, and infra.hub has left the fleet file. "
            "Put it back."
        )
    steps = [
        LayerStep(unit, True, (*layout.above(unit), *[HUB] * (unit.cluster in leaving)))
        for unit in units
    ]
    if hub_goes or leaving:
        steps.append(LayerStep(HUB, destroy=hub_goes, leaving=leaving))
    return _waves(steps)[::-1]


def _waves(steps: Sequence[LayerStep]) -> list[Wave]:
    return [wave for layer in Layer if (wave := [s for s in steps if s.unit.layer is layer])]
