"""Renders what runs on the hub cluster: the autoscaler, the central collector and monitoring."""

from collections.abc import Mapping, Sequence

from autoscaler.fleet import Fleet
from autoscaler.gitops.hub.collector import collector_notes, collector_parts
from autoscaler.gitops.hub.monitoring import monitoring_parts
from autoscaler.gitops.hub.objects import NEVER_PRUNED, HubWave
from autoscaler.gitops.hub.service import service_notes, service_parts
from autoscaler.gitops.hub.stack import stack_notes, stack_parts
from autoscaler.gitops.parts import Part
from autoscaler.manifests.manifest import manifest

__all__ = ["hub_notes", "hub_parts"]


_RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


def _namespace_parts(fleet: Fleet, parts: Sequence[Part]) -> list[Part]:
    hub = fleet.gitops.hub
    names = sorted({part.namespace for part in parts})
    # These may hold others' pods, such as a node exporter, which `restricted` would refuse.
    shared = (hub.monitoring_namespace, fleet.gitops.argocd_namespace, "default", "kube-system")
    namespaces = [
        manifest(
            "v1",
            "Namespace",
            name,
            labels=None if name in shared else _RESTRICTED,
            annotations=NEVER_PRUNED,
        )
        for name in names
    ]
    return [Part("namespaces", names[0], HubWave.NAMESPACES, namespaces)] if names else []


def hub_parts(fleet: Fleet, sources: Mapping[str, str]) -> list[Part]:
    """Render the hub. `sources` maps each fleet file's path to its text, in the order read."""
    parts = [
        *service_parts(fleet, sources),
        *collector_parts(fleet),
        *monitoring_parts(fleet),
        *stack_parts(fleet),
    ]
    return [*_namespace_parts(fleet, parts), *parts]


def hub_notes(fleet: Fleet) -> list[str]:
    return [*service_notes(fleet), *collector_notes(fleet), *stack_notes(fleet)]
