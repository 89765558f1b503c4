"""Renders NVIDIA's device plugin, for the nodes of the pools that ask for GPUs.

NVIDIA's chart is not used, because it always adds a privileged DaemonSet for MPS that the pod
policy refuses.
"""

from collections.abc import Iterator

from autoscaler.fleet import Fleet
from autoscaler.fleet.quantities import GPU
from autoscaler.gitops.addons import nodes
from autoscaler.gitops.addons.objects import UNPRIVILEGED, AddonWave, namespace, resources
from autoscaler.gitops.parts import Part
from autoscaler.manifests.manifest import Manifest, manifest
from autoscaler.manifests.notes import on_clusters

IMAGE = "nvcr.io/nvidia/k8s-device-plugin:v0.20.0"
GPU_NAMESPACE = "autoscaler-gpu"

_NAME = "nvidia-device-plugin"
_SOCKETS = "/var/lib/kubelet/device-plugins"


def gpu_parts(fleet: Fleet, cluster: str) -> list[Part]:
    if not (fleet.clusters[cluster].gpu_device_plugin and _gpu_pools(fleet, cluster)):
        return []
    manifests = [namespace(GPU_NAMESPACE, "privileged"), _daemon_set(fleet, cluster)]
    return [Part("gpu", GPU_NAMESPACE, AddonWave.AGENTS, manifests)]


def gpu_notes(fleet: Fleet) -> Iterator[str]:
    wanting = (name for name, cluster in fleet.clusters.items() if cluster.gpu_device_plugin)
    yield from on_clusters(
        [name for name in wanting if not _gpu_pools(fleet, name)],
        "no pool asks for nvidia.com/gpu, so the device plugin is left out.",
    )


def _gpu_pools(fleet: Fleet, cluster: str) -> list[str]:
    return [
        pool for pool in fleet.clusters[cluster].pools if fleet.terms[pool][cluster].size.get(GPU)
    ]


def _daemon_set(fleet: Fleet, cluster: str) -> Manifest:
    pools, labels = _gpu_pools(fleet, cluster), {"app.kubernetes.io/name": _NAME}
    container = {
        "name": _NAME,
        "image": IMAGE,
        # A pool need not select its nodes, so some may have no GPU. On those the plugin stays idle.
        "env": [{"name": "FAIL_ON_INIT_ERROR", "value": "false"}],
        "resources": resources("10m", "64Mi", "512Mi"),
        "securityContext": UNPRIVILEGED,
        "volumeMounts": [{"name": "sockets", "mountPath": _SOCKETS}],
    }
    pod = {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "affinity": nodes.affinity(fleet, cluster, pools),
        "tolerations": nodes.tolerations(fleet, cluster, pools),
        "containers": [container],
        "volumes": [{"name": "sockets", "hostPath": {"path": _SOCKETS, "type": "Directory"}}],
    }
    spec = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    return manifest("apps/v1", "DaemonSet", _NAME, GPU_NAMESPACE) | {"spec": spec}
