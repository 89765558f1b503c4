"""The safety checks of `infra`: busy runners, a changed provider or region, and orphaned states."""

from collections.abc import Iterator

from autoscaler.errors import UserError
from autoscaler.infra.busy import busy_runners
from autoscaler.infra.inventory import HUB_ENTRY
from autoscaler.infra.layer_inputs import origin_of
from autoscaler.infra.layers import Layer, LayerGraph, Unit
from autoscaler.infra.stack_set import NotBuiltError, StackSet
from autoscaler.infra.tofu import LayerError
from autoscaler.model.clusters import ClusterError


class RefusedError(LayerError):
    """Raised when a safety check stops a layer from being applied or destroyed."""


def require_idle(stack_set: StackSet, cluster: str, what: str, *, force: bool) -> None:
    """Refuse if the cluster has busy runners.

    `force` only allows a cluster that cannot be asked.
    """
    drain = f"Run 'autoscaler cluster drain {cluster}'"
    folder = stack_set.stack(Unit(Layer.CLUSTER, cluster)).folder
    try:
        busy = busy_runners(stack_set.access(cluster), folder)
    except NotBuiltError:
        return
    except ClusterError as error:
        if force:
            return
        raise RefusedError(
            f"will not {what}: {cluster} cannot be asked for its busy runners ({error}). "
            f"{drain}, and add --force if you are sure that no job runs there."
        ) from None
    if busy:
        count = f"{len(busy)} busy runners, such as" if len(busy) > 1 else "a busy runner,"
        raise RefusedError(
            f"will not {what}: {cluster} has {count} {busy[0]}. {drain}, and let its jobs end."
        )


def require_same_origins(stack_set: StackSet, layout: LayerGraph) -> None:
    for name in layout.stacks:
        now = origin_of(stack_set.fleet, name)
        if (then := stack_set.inventory.entries.get(name, now)) != now:
            raise UserError(
                f"clusters.{name} was applied as {then}, and is now {now}. Change it back, and "
                "destroy it first; or give the new cluster another name."
            )


def orphaned_states(stack_set: StackSet) -> Iterator[tuple[str, str]]:
    """Yield the inventory's entries that are no longer in the fleet file, each with advice."""
    for name in sorted(stack_set.inventory.clusters - stack_set.fleet.clusters.keys()):
        note = (
            f"{name} ({stack_set.inventory.entries[name]}) has left the fleet file, but was never "
            f"destroyed. Put its entry back, and run 'infra destroy --cluster {name}'; "
            "or, if it is gone for good, 'infra forget'."
        )
        yield name, note
    if HUB_ENTRY in stack_set.inventory.entries and not stack_set.fleet.infra.hub:
        note = (
            "infra.hub has left the fleet file, but the hub was never destroyed. "
            "Put it back, and run 'infra destroy --layer hub'."
        )
        yield HUB_ENTRY, note
