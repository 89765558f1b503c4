"""Copies OpenTofu's states when `infra.state` changes. The old ones are never deleted.

A state's folder is set up for one backend at a time, so each Stack here is used at once and
dropped.
"""

from collections.abc import Iterator

from autoscaler.errors import UserError
from autoscaler.fleet.schema.infra import State
from autoscaler.infra.backends import state_location, state_settings
from autoscaler.infra.inventory import INVENTORY, Inventory
from autoscaler.infra.layer_inputs import CLUSTER_LAYERS
from autoscaler.infra.layers import HUB, Unit
from autoscaler.infra.root import bare_root
from autoscaler.infra.stack import Stack, TofuState, state_name
from autoscaler.infra.tofu import LayerError, Tofu
from autoscaler.infra.workspace import Workspace


def differs(old: State, new: State) -> bool:
    return state_location(old) != state_location(new) or old.key_provider != new.key_provider


def require_no_change(workspace: Workspace, new: State) -> None:
    if (old := workspace.last_state()) and differs(old, new):
        raise UserError(
            f"infra.state has changed: the states are {describe(old)}. "
            "Run 'autoscaler infra migrate' to carry them over, or change it back."
        )


def describe(state: State) -> str:
    where = "the work folder" if state.backend == "local" else f"a {state.backend} backend"
    how = f"encrypted by {state.key_provider}" if state.key_provider else "unencrypted"
    return f"in {where}, {how}"


def migrate(tofu: Tofu, workspace: Workspace, old: State, new: State) -> Iterator[str]:
    """Migrate the states, yielding each one's name once it is stored. It is safe to run again."""

    def stack(name: str, state: State, fallback: State | None = None) -> Stack:
        return Stack(tofu, workspace.path / name, bare_root(state_settings(state, name, fallback)))

    def carry(name: str, stored: TofuState, target: Stack) -> None:
        target.overwrite(stored.state)
        target.drop_backups()
        if not _same(stack(name, new).stored(), stored):
            raise LayerError(f"{name} does not read back as it was written.")

    if state_location(old) == state_location(new):
        # With the fallback it also reads those that an earlier attempt has rewritten.
        for name in _names(Inventory(stack(INVENTORY, new, old))):
            if (stored := (both := stack(name, new, old)).stored()).state:
                carry(name, stored, both)
                yield name
    elif Inventory(stack(INVENTORY, old)).moved:  # another machine has migrated them already
        if not Inventory(stack(INVENTORY, new)).entries:
            raise UserError("the states were moved already, but not to where infra.state says.")
    else:
        superseded = Inventory(stack(INVENTORY, new)).moved
        pending = {}
        for name in _names(Inventory(stack(INVENTORY, old))):
            stored, there = stack(name, old).stored(), stack(name, new).stored()
            if there.exists and not superseded and not _same(there, stored):
                raise UserError(
                    f"the new backend has another state for {name}. Choose another place."
                )
            if stored.state:
                pending[name] = stored
        for name, stored in pending.items():
            carry(name, stored, stack(name, new))
            yield name
        if INVENTORY in pending:
            Inventory(stack(INVENTORY, old)).mark_moved(describe(new))
    workspace.remember(new)


def _names(inventory: Inventory) -> list[str]:
    units = [Unit(layer, name) for name in sorted(inventory.clusters) for layer in CLUSTER_LAYERS]
    return [*map(state_name, units), state_name(HUB), INVENTORY]


def _same(one: TofuState, other: TofuState) -> bool:
    return all(one.state.get(part) == other.state.get(part) for part in ("resources", "outputs"))
