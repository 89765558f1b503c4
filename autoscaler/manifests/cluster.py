"""Everything that one cluster needs besides ARC's controller chart."""

from autoscaler.fleet import Fleet, Pool
from autoscaler.fleet.quantities import format_resources
from autoscaler.manifests.disruption import OUR_PODS, disruption_budget
from autoscaler.manifests.manifest import Manifest, manifest, without_blanks
from autoscaler.manifests.rbac import access, autoscaler_account
from autoscaler.manifests.templates import Templates, reserves
from autoscaler.model.objects import (
    PATIENT_CLASS,
    PLACEHOLDER_CLASS,
    RENEWED_PLACEHOLDER_CLASS,
    RESERVED_CLASS,
    SYSTEM_NAMESPACE,
)

_POD_SECURITY = "pod-security.kubernetes.io/enforce"


def cluster_manifests(fleet: Fleet, name: str) -> list[Manifest]:
    """In an order that `kubectl apply` can follow."""
    cluster = fleet.clusters[name]
    manifests = [
        manifest("v1", "Namespace", SYSTEM_NAMESPACE, labels={_POD_SECURITY: "restricted"}),
        *autoscaler_account(cluster),
        *(_priority_classes() if reserves(fleet, name) else ()),
    ]
    for namespace, names in fleet.namespaces(name).items():
        pools = [fleet.pools[pool] for pool in names]
        level = pools[0].pod_security_level
        manifests += [
            manifest("v1", "Namespace", namespace, labels={_POD_SECURITY: level}),
            *access(cluster, namespace, pools),
            disruption_budget(namespace, OUR_PODS),
            *([service_defaults(namespace, pools[0])] if pools[0].has_job_pod else ()),
            *(Templates(fleet, name, pool).pod_template() for pool in names),
        ]
    return manifests


def _priority_classes() -> list[Manifest]:
    """Node autoscalers add nodes for priorities down to -10."""
    classes = [
        (PLACEHOLDER_CLASS, -5, "Never"),
        (RENEWED_PLACEHOLDER_CLASS, -4, "PreemptLowerPriority"),
        (PATIENT_CLASS, 0, "Never"),
        (RESERVED_CLASS, 0, "PreemptLowerPriority"),
    ]
    return [
        manifest("scheduling.k8s.io/v1", "PriorityClass", name)
        | {"value": value, "preemptionPolicy": policy}
        for name, value, policy in classes
    ]


def service_defaults(namespace: str, pool: Pool) -> Manifest:
    """A workflow names its services, so the hook template cannot size them."""
    sizes = {
        "defaultRequest": format_resources(pool.service_requests),
        "default": format_resources(pool.service_limits),
    }
    limits = [{"type": "Container", **without_blanks(sizes)}]
    return manifest("v1", "LimitRange", "hook-containers", namespace) | {"spec": {"limits": limits}}
