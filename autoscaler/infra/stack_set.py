"""Holds all the OpenTofu stacks of one fleet, and passes outputs from one layer to the next."""

import threading
from collections.abc import Collection, Iterator
from pathlib import Path

from autoscaler.errors import UserError
from autoscaler.fleet import Fleet
from autoscaler.infra.backends import kubeconfig_paths, state_settings
from autoscaler.infra.inventory import HUB_ENTRY, INVENTORY, Inventory, inventory_root
from autoscaler.infra.layer_inputs import REGISTRATIONS, LayerInputs, layer_inputs_of
from autoscaler.infra.layers import HUB, Layer, LayerStep, Unit
from autoscaler.infra.root import ACCESS, REGISTERED, Interface, bare_root, layer_root, with_echo
from autoscaler.infra.stack import Stack, TofuState, state_name
from autoscaler.infra.tofu import Json, LayerError, StoppedError, Tofu
from autoscaler.infra.workspace import Workspace
from autoscaler.providers.nodes import is_built


class NotBuiltError(LayerError):
    """Raised when a layer needs the outputs of one that has not been applied."""

    def __init__(self, unit: Unit) -> None:
        super().__init__(f"it needs {unit}, which has not been applied yet")


class StackSet:
    """The stacks of a fleet's layers and its inventory, each created when first needed."""

    def __init__(self, fleet: Fleet, tofu: Tofu, workspace: Workspace) -> None:
        self.fleet, self.tofu, self.workspace = fleet, tofu, workspace
        self._stacks: dict[Unit, Stack] = {}
        self._interfaces: dict[Path, Interface] = {}
        self._lock = threading.RLock()
        root = inventory_root(state_settings(fleet.infra.state, INVENTORY))
        self.inventory = Inventory(Stack(tofu, workspace.path / INVENTORY, root))

    def layer_inputs(self, unit: Unit) -> LayerInputs:
        """Return a unit's validated inputs. Raises UserError for an error in the fleet file."""
        if (layer_inputs := layer_inputs_of(self.fleet, unit)) is None:
            raise UserError(f"the fleet file has no layer {unit}. Put its entry back.")
        layer_inputs.check(self._interface(layer_inputs.module.folder))
        return layer_inputs

    def stack(self, unit: Unit) -> Stack:
        with self._lock:
            if unit not in self._stacks:
                self._stacks[unit] = self._new_stack(unit)
            return self._stacks[unit]

    def stored(self, unit: Unit) -> TofuState:
        try:
            return self.stack(unit).stored()
        except StoppedError:
            raise
        except LayerError as error:
            raise LayerError(f"the state of {unit} cannot be read.\n{error}") from None

    def outputs(self, unit: Unit) -> Json:
        if (outputs := self.stored(unit).outputs) is None:
            raise NotBuiltError(unit)
        return outputs

    def access(self, cluster: str) -> Json:
        access = dict(self.outputs(Unit(Layer.CLUSTER, cluster))["access"])
        if access.get("config_paths") and not is_built(self.fleet.clusters[cluster]):
            # The stored paths are those of the machine that applied the layer.
            stored = [path for path in access["config_paths"] if Path(path).expanduser().exists()]
            access["config_paths"] = stored or kubeconfig_paths()
        return access

    def registered(self) -> list[str]:
        """The clusters that are registered with the hub."""
        known = self.fleet.infra.hub or HUB_ENTRY in self.inventory.entries
        return list(self.stored(HUB).output(REGISTERED) or ()) if known else []

    def values(self, step: LayerStep) -> Json:
        """The values of the variables of a step's root module."""
        name, layer_inputs = step.unit.cluster, self.layer_inputs(step.unit)
        match step.unit.layer:
            case Layer.NETWORK:
                return layer_inputs.values({})
            case Layer.CLUSTER:
                network = Unit(Layer.NETWORK, name)
                values = layer_inputs.values(
                    {k: self.outputs(network) for k in layer_inputs.from_below}
                )
                # With no allowed_cidrs the API server is private, and adding the hub's would open
                # it.
                if values.get("allowed_cidrs") and not step.destroy:
                    blocks = [*values["allowed_cidrs"], *self._hub_addresses()]
                    values["allowed_cidrs"] = list(dict.fromkeys(blocks))
                return values
            case Layer.PLATFORM:
                outputs = self.outputs(Unit(Layer.CLUSTER, name))
                below = {key: outputs[key] for key in layer_inputs.from_below}
                return layer_inputs.values(below) | {ACCESS: self.access(name)}
            case Layer.HUB:
                access = self._hub_access()
                known = {} if step.destroy else dict(self._registrations(step.leaving))
                own = {ACCESS: access, REGISTERED: sorted(known)}
                return layer_inputs.values({REGISTRATIONS: known}) | own

    def _hub_access(self) -> Json:
        hub = self.fleet.infra.hub
        assert hub
        if hub.cluster:
            return self.access(hub.cluster)
        return {"config_paths": kubeconfig_paths(), "config_context": hub.context}

    def _hub_addresses(self) -> list[str]:
        """The hub's egress addresses.

        The hub's own cluster must allow them too, since the hub calls it by its public endpoint.
        """
        hub_cluster = self.fleet.infra.hub and self.fleet.infra.hub.cluster
        if not hub_cluster or not is_built(self.fleet.clusters[hub_cluster]):
            return []
        network = self.stored(Unit(Layer.NETWORK, hub_cluster)).outputs or {}
        return [f"{address}/32" for address in network.get("egress_ips", ())]

    def _registrations(self, leaving: Collection[str]) -> Iterator[tuple[str, Json]]:
        """Yield every cluster's registration, even if it is not selected or has left the fleet
        file."""
        registered = self.registered()
        for name in sorted(
            {*self.fleet.clusters, *self.inventory.clusters, *registered} - {*leaving}
        ):
            if outputs := self.stored(Unit(Layer.PLATFORM, name)).outputs:
                yield name, outputs["registration"]
            elif name in registered:
                raise LayerError(
                    f"{name} is registered, but the state of {name}/platform is missing. Restore "
                    f"it, apply that layer again, or deregister it with 'destroy --cluster {name}'."
                )

    def _interface(self, module: Path) -> Interface:
        with self._lock:
            if module not in self._interfaces:
                shown = self.tofu.interface(self.workspace.path, module.absolute())
                self._interfaces[module] = Interface.parse(shown)
            return self._interfaces[module]

    def _new_stack(self, unit: Unit) -> Stack:
        name = state_name(unit)
        folder, settings = self.workspace.path / name, state_settings(self.fleet.infra.state, name)
        try:
            layer_inputs = self.layer_inputs(unit)
        except UserError:  # it was not selected, and its state must still be readable
            return Stack(self.tofu, folder, bare_root(settings))
        module, signs_in = layer_inputs.module, unit.layer in (Layer.PLATFORM, Layer.HUB)
        interface = self._interface(module.folder)
        root = layer_root(
            settings, interface, layer_inputs.inputs, module.plugins, signs_in=signs_in
        )
        root = with_echo(root, REGISTERED) if unit == HUB else root
        return Stack(self.tofu, folder, root, module.folder)
