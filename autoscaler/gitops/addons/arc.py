"""Installs ARC's controller from its upstream Helm chart."""

from collections.abc import Iterator

from autoscaler.fleet import Cluster, Fleet
from autoscaler.gitops.addons.objects import (
    LINUX,
    SECCOMP,
    UNPRIVILEGED,
    AddonWave,
    namespace,
    resources,
)
from autoscaler.gitops.hub.objects import merged_values
from autoscaler.gitops.parts import HelmChart, Part
from autoscaler.manifests.manifest import Manifest, manifest
from autoscaler.manifests.notes import on_clusters
from autoscaler.model.objects import SYSTEM_NAMESPACE

REPOSITORY = "ghcr.io/actions/actions-runner-controller-charts"
"""ARC's chart repository. It has no scheme, which tells Argo CD that it is an OCI registry."""

_CLUSTER_KINDS = (
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("rbac.authorization.k8s.io", "ClusterRole"),
    ("rbac.authorization.k8s.io", "ClusterRoleBinding"),
)
_IMAGE_USER = 65532
_PRIORITY_CLASS = "autoscaler-arc"


def arc_parts(fleet: Fleet, name: str) -> list[Part]:
    cluster = fleet.clusters[name]
    if "arc" in cluster.skip:
        return []
    values = merged_values(_values(cluster), cluster.arc.values)
    chart = HelmChart(
        "gha-runner-scale-set-controller",
        "arc",
        values,
        REPOSITORY,
        cluster.arc.version,
        cluster_kinds=_CLUSTER_KINDS,
    )
    arc_namespace = cluster.arc.namespace
    is_shared = arc_namespace in (
        "default",
        "kube-system",
        SYSTEM_NAMESPACE,
        *fleet.namespaces(name),
    )
    # Not `restricted`: stock scale sets' listeners run there too, and would be refused.
    manifests = [] if is_shared else [namespace(arc_namespace, "baseline")]
    if "priority_classes" not in cluster.skip:
        manifests.append(_priority_class())
    return [Part("arc", arc_namespace, AddonWave.ARC, manifests, chart)]


def arc_notes(fleet: Fleet) -> Iterator[str]:
    yield from on_clusters(
        [name for name, c in fleet.clusters.items() if c.arc.values and "arc" in c.skip],
        "arc.values has no effect. Remove it, or take arc out of 'skip'.",
    )


def _priority_class() -> Manifest:
    """The controller's PriorityClass, which makes a kubelet under pressure evict runners first.

    Unlike the system classes, it never preempts a job.
    """
    head = manifest("scheduling.k8s.io/v1", "PriorityClass", _PRIORITY_CLASS)
    return head | {"value": 1_000_000, "preemptionPolicy": "Never"}


def _values(cluster: Cluster) -> Manifest:
    size = resources("250m", "256Mi", "2Gi")  # it caches every pod of the cluster
    # Request disk for its logs. Whatever its priority, a pod that uses more than it requests is
    # evicted first.
    size["requests"]["ephemeral-storage"] = "256Mi"
    return {
        **({} if "priority_classes" in cluster.skip else {"priorityClassName": _PRIORITY_CLASS}),
        "serviceAccount": {"name": cluster.arc.service_account},
        "nodeSelector": LINUX,
        "resources": size,
        "podSecurityContext": {"runAsNonRoot": True, "runAsUser": _IMAGE_USER, **SECCOMP},
        "securityContext": {"readOnlyRootFilesystem": True, **UNPRIVILEGED},
        "metrics": {
            "controllerManagerAddr": ":8080",
            "listenerAddr": ":8080",
            "listenerEndpoint": "/metrics",
        },
        "flags": {
            "logLevel": "info",
            "healthProbeBindAddress": ":8081",
            # A reconcile waits for GitHub, so the chart's default of two at a time would slow a
            # burst.
            "runnerMaxConcurrentReconciles": 10,
            "k8sClientRateLimiterQPS": 100,
            "k8sClientRateLimiterBurst": 200,
            # Otherwise Argo CD treats what ARC creates for a stock scale set as its own, and prunes
            # it.
            "excludeLabelPropagationPrefixes": ["argocd.argoproj.io/instance"],
        },
    }
