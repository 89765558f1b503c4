"""Collects each layer's variables from the fleet file, the layers below it and the user's
overrides."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autoscaler.errors import UserError, suggest
from autoscaler.fleet import Fleet
from autoscaler.infra.layers import HUB, Layer, LayerGraph, LayerSelection, Unit
from autoscaler.infra.root import Interface
from autoscaler.infra.tofu import Json
from autoscaler.providers import common_layers
from autoscaler.providers.contract import Module
from autoscaler.providers.nodes import is_built
from autoscaler.providers.sites import provider_of, site_of

CLUSTER_LAYERS = (Layer.NETWORK, Layer.CLUSTER, Layer.PLATFORM)
REGISTRATIONS = "registrations"
FROM_CLUSTER = ("endpoint", "ca_certificate", "charts")
"""The cluster layer's outputs that the platform layer takes."""


@dataclass(frozen=True)
class LayerInputs:
    """One layer's OpenTofu module, and the sources of its variables."""

    module: Module
    overrides: Mapping[str, Any]
    key: str
    """The key in the fleet file that holds the overrides."""
    from_below: Sequence[str] = ()
    for_above: Sequence[str] = ()
    """The outputs that higher layers require."""

    @property
    def inputs(self) -> set[str]:
        return {*self.module.variables, *self.from_below, *self.overrides}

    def check(self, interface: Interface) -> None:
        settable = interface.variables.keys() - {REGISTRATIONS}
        for name in sorted(self.overrides.keys() - settable):
            raise UserError(
                f"{self.key}.{name}: its module has no such variable to set. "
                + suggest(name, settable)
            )
        for fault in self._faults(interface):
            raise UserError(
                f"the module in {self.module.folder} {fault}. "
                "Mend or upgrade its provider's package."
            )

    def _faults(self, interface: Interface) -> Iterator[str]:
        for name in sorted(self.inputs - interface.variables.keys()):
            yield f"lacks the variable '{name}'"
        for name in sorted(self.for_above - interface.outputs.keys()):
            yield f"lacks the output '{name}'"
        if not interface.outputs.get("access", True):
            yield "does not mark the output 'access' as sensitive, so plans would show it"

    def values(self, below: Mapping[str, Any]) -> Json:
        return _merged({**self.module.variables, **below}, self.overrides)


def layer_inputs_of(fleet: Fleet, unit: Unit) -> LayerInputs | None:
    """Return a layer's module and inputs, or None if the fleet has no such layer."""
    if unit == HUB:
        if (hub := fleet.infra.hub) is None:
            return None
        key = "infra.hub.variables"
        return LayerInputs(common_layers.hub_module(fleet), hub.variables, key, [REGISTRATIONS])
    if (name := unit.cluster) not in fleet.clusters:
        return None
    own, key = fleet.clusters[name].infra, f"clusters.{name}.infra.{unit.layer}"
    if unit.layer is Layer.PLATFORM:
        return LayerInputs(
            common_layers.platform_module(fleet, name), own.platform, key, FROM_CLUSTER
        )
    provider, site = provider_of(fleet, name), site_of(fleet, name)
    network = provider.network(site)
    if unit.layer is Layer.CLUSTER:
        below = ["network"] if network else []
        return LayerInputs(
            provider.cluster(site), own.cluster, key, below, [*FROM_CLUSTER, "access"]
        )
    if network is None and own.network:
        raise UserError(f"{key}: this cluster has no network layer. Remove it.")
    return LayerInputs(network, own.network, key) if network else None


def layout_of(fleet: Fleet, scope: LayerSelection) -> LayerGraph:
    hub = fleet.infra.hub
    if hub and hub.cluster and hub.cluster not in fleet.clusters:
        fix = suggest(hub.cluster, fleet.clusters)
        raise UserError(f"infra.hub.cluster: no cluster is called '{hub.cluster}'. {fix}")
    if Layer.HUB in scope.layers and not hub:
        raise UserError("there is no hub layer. Add infra.hub to the fleet file.")
    for name in scope.clusters:
        if name not in fleet.clusters:
            raise UserError(f"no cluster is called '{name}'. {suggest(name, fleet.clusters)}")
        if fleet.clusters[name].infra.skip:
            raise UserError(f"clusters.{name}.infra.skip is set. Unset it first.")
    stacks = {
        name: [layer for layer in CLUSTER_LAYERS if layer_inputs_of(fleet, Unit(layer, name))]
        for name in sorted(scope.clusters or fleet.delivered)
        if not fleet.clusters[name].infra.skip
    }
    return LayerGraph(stacks, has_hub=bool(hub), hub_cluster=hub.cluster if hub else None)


def origin_of(fleet: Fleet, cluster: str) -> str:
    """A cluster's provider and region.

    They must not change, or its states would no longer find their resources.
    """
    spec = fleet.clusters[cluster]
    return f"{spec.provider} in {spec.region}" if is_built(spec) else "byo"


def advice(fleet: Fleet, layout: LayerGraph) -> Iterator[str]:
    state = fleet.infra.state
    if state.backend != "local" and not state.key_provider:
        yield (
            f"The states hold credentials for every cluster, and go to {state.backend} "
            "unencrypted. Set infra.state.key_provider."
        )
    if layout.has_hub:
        yield from (f"hub: {note}" for note in common_layers.hub_notes(fleet))
    for name in layout.stacks:
        spec = fleet.clusters[name]
        yield from (f"{name}: {n}" for n in provider_of(fleet, name).notes(site_of(fleet, name)))
        allowed = spec.infra.cluster.get("allowed_cidrs", fleet.infra.allowed_cidrs)
        if is_built(spec) and not allowed:
            yield (
                f"{name}: infra.allowed_cidrs is empty, so its platform layer can be applied only "
                "from inside its network. List the address that you run this from."
            )


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> Json:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if both else value
    return merged
