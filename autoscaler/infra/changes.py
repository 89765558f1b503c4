"""Summarises the changes in a saved OpenTofu plan, without any of its values."""

import re
from dataclasses import dataclass

from autoscaler.infra.layers import Layer
from autoscaler.infra.tofu import Json

# Matches resources whose deletion ends jobs, such as aws_autoscaling_group or
# google_container_cluster. It is applied to a resource's name too, so that any provider can mark
# one.
_HOLDS_RUNNERS = re.compile(r"(^|_)(cluster|nodes?|(node|instance|autoscaling)_?(group|pool)s?)$")


@dataclass(frozen=True)
class Change:
    """One planned change to one resource."""

    address: str
    action: str
    """`create`, `update`, `replace`, `delete` or `forget`."""
    ends_jobs: bool = False

    @property
    def destructive(self) -> bool:
        return self.action in ("replace", "delete")


def changes_in(plan: Json, layer: Layer) -> tuple[Change, ...]:
    changes = []
    for resource in plan.get("resource_changes", ()):
        actions = resource["change"]["actions"]
        if resource["mode"] != "managed" or actions == ["no-op"]:
            continue
        holds_runners = layer is Layer.NETWORK or (
            layer is Layer.CLUSTER
            and any(_HOLDS_RUNNERS.search(resource[part]) for part in ("type", "name"))
        )
        address = resource["address"].removeprefix("module.layer.")
        action = "replace" if len(actions) > 1 else actions[0]
        changes.append(Change(address, action, holds_runners and "delete" in actions))
    return tuple(changes)


def finds_nothing(plan: Json, state: Json) -> bool:
    """Whether every resource in the state seems gone, as happens with the wrong cloud account."""
    held = any(r["mode"] == "managed" and r["instances"] for r in state.get("resources") or ())
    # `resource_drift` cannot be used, since a destroy plan lacks it.
    return held and not any(
        r["mode"] == "managed" and r["change"]["before"] is not None
        for r in plan.get("resource_changes", ())
    )
