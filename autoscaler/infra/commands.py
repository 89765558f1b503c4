"""The `infra` commands plan, apply, destroy and forget: their checks, steps and inventory
updates."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from autoscaler.errors import UserError, suggest
from autoscaler.infra.guards import (
    RefusedError,
    orphaned_states,
    require_idle,
    require_same_origins,
)
from autoscaler.infra.inventory import HUB_ENTRY
from autoscaler.infra.layer_inputs import advice, layout_of, origin_of
from autoscaler.infra.layers import (
    HUB,
    LayerGraph,
    LayerSelection,
    LayerStep,
    Unit,
    Wave,
    build_waves,
    destroy_waves,
)
from autoscaler.infra.migration import require_no_change
from autoscaler.infra.run import DONE, DRIFT, InfraRun
from autoscaler.infra.tofu import LayerError, StoppedError


class InfraCommand:
    """One `infra` command. The constructor finds the user's errors before anything is planned."""

    def __init__(self, run: InfraRun, scope: LayerSelection) -> None:
        self.run, self._stack_set, self._scope = run, run.stack_set, scope
        self._check_state_settings()
        self._orphans = dict(orphaned_states(self._stack_set))
        for name in sorted(self._orphans.keys() & scope.clusters):
            raise UserError(f"{name} has states, but has left the fleet file. Put its entry back.")
        self._layout: LayerGraph = layout_of(self._stack_set.fleet, scope)
        require_same_origins(self._stack_set, self._layout)
        self._building = build_waves(self._layout, scope)
        for wave in self._building:
            for step in wave:
                self._stack_set.layer_inputs(step.unit)

    def advice(self) -> Iterator[str]:
        return advice(self._stack_set.fleet, self._layout)

    def orphaned_state_notes(self) -> list[str]:
        """A warning for each cluster or hub that has states but is no longer in the fleet file."""
        return list(self._orphans.values())

    def has_drift(self) -> bool:
        return bool(self._orphans) or any(o.status in DRIFT for o in self.run.outcomes.values())

    def plan(self) -> None:
        self.run.plan(self._building)

    def apply(self) -> None:
        self.run.apply(self._building, self._enter)

    def destroy(self) -> None:
        stack_set = self._stack_set
        with ThreadPoolExecutor(self.run.parallel) as pool:
            # Reads the states in parallel.
            list(pool.map(stack_set.stored, self._layout.units(LayerSelection())))
        waves = destroy_waves(self._layout, self._scope, self._exists, stack_set.registered())
        self._require_idle(waves)
        self.run.apply(waves)
        with suppress(StoppedError):
            owners = {*self._layout.stacks, HUB_ENTRY} & stack_set.inventory.entries.keys()
            stack_set.inventory.update({}, remove=[name for name in owners if self._is_gone(name)])

    def forget(self, name: str) -> bool:
        """Deregister a removed cluster and drop it from the inventory, and return whether that
        succeeded.

        Its states stay, and are found again if its entry comes back.
        """
        stack_set = self._stack_set
        if name in stack_set.fleet.clusters:
            raise UserError(f"{name} is in the fleet file. Destroy it, or take its entry out.")
        if name not in (known := self._orphans.keys() - {HUB_ENTRY}):
            raise UserError(f"no cluster called '{name}' has states. {suggest(name, known)}")
        if name in stack_set.registered():
            self.run.apply([[LayerStep(HUB, leaving=frozenset([name]))]])
        if all(outcome.status in DONE for outcome in self.run.outcomes.values()):
            stack_set.inventory.update({}, remove=[name])
            del self._orphans[name]
        return name not in self._orphans

    def _check_state_settings(self) -> None:
        workspace, state = self._stack_set.workspace, self._stack_set.fleet.infra.state
        require_no_change(workspace, state)
        try:
            moved = self._stack_set.inventory.moved
        except StoppedError:
            raise
        except LayerError as error:
            secret = (
                "AUTOSCALER_STATE_PASSPHRASE"
                if state.key_provider == "pbkdf2"
                else "your credentials"
            )
            raise LayerError(
                f"the states cannot be read. Check infra.state, and {secret}.\n{error}"
            ) from None
        if moved:
            raise UserError(f"the states have been migrated: they are {moved}. Update infra.state.")
        if self._stack_set.inventory.entries:
            workspace.remember(state)

    def _enter(self, units: Sequence[Unit]) -> None:
        fleet = self._stack_set.fleet
        self._stack_set.workspace.remember(fleet.infra.state)
        self._stack_set.inventory.update(
            {u.cluster: "hub" if u == HUB else origin_of(fleet, u.cluster) for u in units}
        )

    def _exists(self, unit: Unit) -> bool:
        return self._stack_set.stored(unit).exists

    def _is_gone(self, name: str) -> bool:
        if name == HUB_ENTRY:
            return not self._exists(HUB)
        return not any(self._exists(Unit(layer, name)) for layer in self._layout.stacks[name])

    def _require_idle(self, waves: Sequence[Wave]) -> None:
        """Require every cluster to be idle, before the hub deregisters any of them."""

        def refusal(name: str) -> str:
            try:
                require_idle(self._stack_set, name, f"destroy {name}", force=self.run.force)
            except RefusedError as error:
                return str(error)
            return ""

        names = sorted({step.unit.cluster for wave in waves for step in wave if step.unit != HUB})
        with ThreadPoolExecutor(self.run.parallel) as pool:
            if refusals := list(filter(None, pool.map(refusal, names))):
                raise UserError("\n".join(refusals))
