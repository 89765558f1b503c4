"""The Kubernetes names and permissions that `render`, the adapter and `doctor` must agree on."""

from typing import NamedTuple

PROJECT = "multicloud-autoscaler"
MANAGED_BY = {"app.kubernetes.io/managed-by": PROJECT}
POOL_KEY = f"{PROJECT}/pool"
"""As an annotation, the pool's name; as a label, its Kubernetes name."""

ARC_GROUP = "actions.github.com"
ARC_API_VERSION = f"{ARC_GROUP}/v1alpha1"
ARC_SUPPORTED = "0.14"
RUNNER_CONTAINER = "runner"

SYSTEM_NAMESPACE = "autoscaler-system"
GATEWAY_SECRET = "autoscaler-gateway"
AUTOSCALER_ROLE = "autoscaler"
ARC_ROLE = "arc-controller"


class Permission(NamedTuple):
    group: str
    resource: str
    verbs: tuple[str, ...]
    name: str | None = None


AUTOSCALER_PERMISSIONS = (
    Permission(ARC_GROUP, "ephemeralrunners", ("create", "delete", "list", "watch")),
    Permission(ARC_GROUP, "ephemeralrunners/status", ("patch",)),
    Permission("", "pods", ("list", "watch")),
    Permission("", "podtemplates", ("list", "watch")),
    # Server-side apply names its object, so even `create` can be held to one Secret.
    Permission("", "secrets", ("create", "patch"), GATEWAY_SECRET),
    Permission("rbac.authorization.k8s.io", "roles", ("get",), ARC_ROLE),
    Permission("rbac.authorization.k8s.io", "rolebindings", ("get",), ARC_ROLE),
)
"""In a runner namespace. The last two let `doctor` check ARC's rights."""

ARC_INSPECTION_PERMISSIONS = (Permission("apps", "deployments", ("list",)),)
"""In ARC's namespace, for `doctor` to read the controller's version."""

ARC_PERMISSIONS = (
    Permission("", "pods", ("create", "delete")),
    Permission("", "secrets", ("create", "delete", "get")),
)
"""In a runner namespace, beyond the ClusterRole of ARC's controller chart."""
