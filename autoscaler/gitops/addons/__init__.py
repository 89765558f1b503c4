"""Renders a cluster's add-ons: ARC, the telemetry agents and the GPU device plugin."""

from autoscaler.fleet import Fleet
from autoscaler.gitops.addons.arc import arc_notes, arc_parts
from autoscaler.gitops.addons.gpu import GPU_NAMESPACE, gpu_notes, gpu_parts
from autoscaler.gitops.addons.telemetry import (
    telemetry_notes,
    telemetry_parts,
)
from autoscaler.gitops.parts import Part
from autoscaler.model.objects import TELEMETRY_NAMESPACE

__all__ = ["GPU_NAMESPACE", "TELEMETRY_NAMESPACE", "addon_notes", "addon_parts"]


def addon_parts(fleet: Fleet, cluster: str) -> list[Part]:
    """Return a cluster's add-ons.

    `telemetry` has Roles in ARC's and the runners' namespaces, so its sync waits until those exist.
    """
    return [
        *arc_parts(fleet, cluster),
        *telemetry_parts(fleet, cluster),
        *gpu_parts(fleet, cluster),
    ]


def addon_notes(fleet: Fleet) -> list[str]:
    return [*arc_notes(fleet), *telemetry_notes(fleet), *gpu_notes(fleet)]
