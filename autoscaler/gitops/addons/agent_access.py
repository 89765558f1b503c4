"""Renders the telemetry agents' RBAC. Only the kubelets' metrics need cluster-wide access."""

from autoscaler.manifests.manifest import Manifest, manifest

_RBAC = "rbac.authorization.k8s.io"
# Not nodes/proxy, which would let it run commands in any pod.
_KUBELET_METRICS = {"apiGroups": [""], "resources": ["nodes/metrics"], "verbs": ["get"]}
_PODS = {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch"]}
_EVENTS = {
    "apiGroups": ["", "events.k8s.io"],
    "resources": ["events"],
    "verbs": ["get", "list", "watch"],
}


def node_agent_access(account: Manifest) -> list[Manifest]:
    return _grant(account, None, [_KUBELET_METRICS])


def cluster_agent_access(account: Manifest, scraped: set[str], watched: set[str]) -> list[Manifest]:
    """Let the cluster agent list pods in the `scraped` namespaces, and events in the `watched`
    ones."""
    manifests = []
    for namespace in sorted(scraped | watched):
        wanted = (_PODS, scraped), (_EVENTS, watched)
        manifests += _grant(account, namespace, [rule for rule, on in wanted if namespace in on])
    return manifests


def _grant(account: Manifest, namespace: str | None, rules: list[Manifest]) -> list[Manifest]:
    subject = {key: account["metadata"][key] for key in ("name", "namespace")}
    kind, name = "Role" if namespace else "ClusterRole", f"autoscaler-{subject['name']}"
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": name},
        "subjects": [{"kind": "ServiceAccount", **subject}],
    }
    return [
        manifest(f"{_RBAC}/v1", kind, name, namespace) | {"rules": rules},
        manifest(f"{_RBAC}/v1", f"{kind}Binding", name, namespace) | binding,
    ]
