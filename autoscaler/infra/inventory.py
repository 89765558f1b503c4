"""Records which clusters have OpenTofu states, in a state of its own, as backends cannot list them.

A cluster that leaves the fleet file is therefore noticed from any machine. An entry is added before
anything is built, and removed only after everything is destroyed.
"""

from collections.abc import Collection, Mapping

from autoscaler.infra.root import bare_root, with_echo
from autoscaler.infra.stack import Stack
from autoscaler.infra.tofu import Json

INVENTORY = "inventory"
MOVED = "moved"
"""An output that `migrate` leaves in the old inventory. It says where the states went."""
HUB_ENTRY = ""
"""The hub's key in the inventory, which is empty because the hub has no cluster name."""


def inventory_root(settings: Json) -> Json:
    return with_echo(bare_root(settings), INVENTORY)


class Inventory:
    """The stored list of clusters that `infra` has built or begun to build."""

    def __init__(self, stack: Stack) -> None:
        self.stack = stack

    @property
    def entries(self) -> Mapping[str, str]:
        """The provider and region in which each cluster was built, by the cluster's name."""
        return dict(self.stack.stored().output(INVENTORY) or {})

    @property
    def clusters(self) -> set[str]:
        return self.entries.keys() - {HUB_ENTRY}

    @property
    def moved(self) -> str | None:
        return self.stack.stored().output(MOVED) or None

    def mark_moved(self, where: str) -> None:
        state = self.stack.stored().state
        mark = {MOVED: {"value": where, "type": "string"}}
        self.stack.overwrite(state | {"outputs": state["outputs"] | mark})

    def update(self, add: Mapping[str, str], remove: Collection[str] = ()) -> None:
        def wanted() -> dict[str, str]:
            return {k: v for k, v in {**self.entries, **add}.items() if k not in remove}

        if wanted() == self.entries:
            return
        self.stack.refresh()  # someone else may have built a cluster since this run began
        if self.stack.plan({INVENTORY: wanted()}):
            self.stack.apply()
