"""Checks that runner namespaces hold nothing else, since their policies apply to every pod."""

from collections.abc import Iterator

from autoscaler.errors import UserError
from autoscaler.fleet import Cluster, Fleet
from autoscaler.gitops.addons import GPU_NAMESPACE, TELEMETRY_NAMESPACE
from autoscaler.manifests.notes import on_clusters
from autoscaler.model.objects import SYSTEM_NAMESPACE

_ADD_ONS = {TELEMETRY_NAMESPACE: "the telemetry agents", GPU_NAMESPACE: "the GPU device plugin"}
_STOP_ARC = {"network_policy", "admission_policy"}


def refuse_shared_namespaces(fleet: Fleet) -> None:
    for name, cluster in sorted(fleet.clusters.items()):
        tenants = _tenants(fleet, cluster)
        if shared := next((each for each in fleet.namespaces(name) if each in tenants), None):
            raise UserError(
                f"{name}'s runners would be in {shared}, the namespace of {tenants[shared]}. Jobs "
                "must be kept out of it, and their guards would shut it in. "
                f"Choose another clusters.{name}.namespace."
            )
        if (arc := cluster.arc.namespace) in _ADD_ONS and "arc" not in cluster.skip:
            raise UserError(
                f"{name}'s ARC would be in {arc}, the namespace of {_ADD_ONS[arc]}. "
                f"Choose another clusters.{name}.arc.namespace."
            )


def tenancy_notes(fleet: Fleet) -> Iterator[str]:
    yield from on_clusters(
        [name for name in fleet.clusters if "default" in fleet.namespaces(name)],
        "runners are in the namespace default, so their guards hold every other pod there too. "
        "Choose another 'namespace'.",
    )


def _tenants(fleet: Fleet, cluster: Cluster) -> dict[str, str]:
    """Map each reserved namespace to what runs there.

    The hub's namespaces are included, since the fleet file does not say which cluster is the hub.
    """
    gitops = fleet.gitops
    tenants = {
        gitops.promotion.project: "Kargo's project",
        gitops.hub.monitoring_namespace: "the hub's monitoring",
        gitops.hub.namespace: "the autoscaler",
        gitops.argocd_namespace: "Argo CD",
        SYSTEM_NAMESPACE: "the autoscaler's service account",
        "kube-system": "Kubernetes' own pods",
        **_ADD_ONS,
    }
    # Some stock installs run ARC in the runners' namespace, which works if both policies are
    # skipped.
    if not _STOP_ARC.issubset(cluster.skip):
        tenants.setdefault(cluster.arc.namespace, "ARC's controller")
    return tenants
