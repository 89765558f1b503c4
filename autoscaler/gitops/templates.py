"""What a pool's runner is on one cluster, as a core PodTemplate."""

from autoscaler.fleet import Fleet, Resources
from autoscaler.fleet.names import kubernetes_name
from autoscaler.fleet.quantities import format_resources
from autoscaler.gitops.manifest import Manifest, manifest, without_blanks
from autoscaler.model.objects import POOL_KEY, RUNNER_CONTAINER

RUNNER_ACCOUNT = "runner"

# Node autoscalers would otherwise evict a runner in mid-job to pack nodes.
_DO_NOT_EVICT = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}


def pod_template(fleet: Fleet, cluster_name: str, pool_name: str) -> Manifest:
    cluster, pool = fleet.clusters[cluster_name], fleet.pools[pool_name]
    layers = cluster, pool, cluster.pools[pool_name]
    selector = {"kubernetes.io/os": "linux"}
    for layer in layers:
        selector |= layer.node_selector
    tolerations = dict.fromkeys(t for layer in layers for t in layer.tolerations)
    runner = {
        "name": RUNNER_CONTAINER,
        "image": pool.image,
        "command": ["/home/runner/run.sh"],
        "resources": _requirements(pool.resources),
    }
    spec = {
        "restartPolicy": "Never",
        "serviceAccountName": RUNNER_ACCOUNT,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
        "nodeSelector": selector,
        "tolerations": [t.model_dump(by_alias=True, exclude_none=True) for t in tolerations],
        "containers": [runner],
    }
    name = kubernetes_name(pool_name)
    head = manifest(
        "v1",
        "PodTemplate",
        name,
        cluster.namespace,
        labels={POOL_KEY: name},
        annotations={POOL_KEY: pool_name},
    )
    pod = {"metadata": {"annotations": _DO_NOT_EVICT}, "spec": without_blanks(spec)}
    return head | {"template": pod}


def _requirements(resources: Resources) -> Manifest:
    """Limits equal requests, so that a job behaves alike on a full node and an empty one."""
    quantities = format_resources(resources)
    return without_blanks({"requests": quantities, "limits": quantities})
