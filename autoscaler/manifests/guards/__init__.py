"""Renders the NetworkPolicies and the ResourceQuota of each runner namespace."""

from autoscaler.fleet import Fleet
from autoscaler.manifests.guards.network import network_policies
from autoscaler.manifests.guards.network_notes import network_notes
from autoscaler.manifests.guards.quota import quota_manifests
from autoscaler.manifests.manifest import Manifest

__all__ = ["guard_manifests", "guard_notes"]


def guard_manifests(fleet: Fleet, cluster: str) -> list[Manifest]:
    """Render the policies and quotas for the namespaces that `cluster_manifests` creates."""
    spec, manifests = fleet.clusters[cluster], []
    for namespace, pools in fleet.namespaces(cluster).items():
        if "network_policy" not in spec.skip:
            hooks = fleet.pools[pools[0]].has_job_pod
            manifests += network_policies(spec.network, namespace, hooks=hooks)
        if "quota" not in spec.skip:
            manifests += quota_manifests(fleet, cluster, namespace, pools)
    return manifests


def guard_notes(fleet: Fleet) -> list[str]:
    return list(network_notes(fleet))
