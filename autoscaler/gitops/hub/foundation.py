"""Renders the namespaces of the hub's components."""

from collections.abc import Sequence

from autoscaler.fleet import Fleet
from autoscaler.gitops.hub.objects import NEVER_PRUNED, Wave
from autoscaler.gitops.parts import Part
from autoscaler.manifests.manifest import manifest

_RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


def foundation_parts(fleet: Fleet, parts: Sequence[Part]) -> list[Part]:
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
    return [Part("namespaces", names[0], Wave.NAMESPACES, namespaces)] if names else []
