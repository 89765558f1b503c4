"""Least-privilege access for the autoscaler and for ARC's controller. Nothing is cluster-wide."""

from collections.abc import Iterable

from autoscaler.fleet import Cluster
from autoscaler.gitops.manifest import Manifest, manifest, without_blanks
from autoscaler.model.objects import (
    ARC_INSPECTION_PERMISSIONS,
    ARC_PERMISSIONS,
    ARC_ROLE,
    AUTOSCALER_PERMISSIONS,
    AUTOSCALER_ROLE,
    PROJECT,
    SYSTEM_NAMESPACE,
    Permission,
)

AUTOSCALER_ACCOUNT = "autoscaler"

_RBAC = "rbac.authorization.k8s.io"


def access(cluster: Cluster) -> list[Manifest]:
    autoscaler = [
        _account(AUTOSCALER_ACCOUNT, SYSTEM_NAMESPACE),
        {"kind": "Group", "apiGroup": _RBAC, "name": PROJECT},  # for a cloud's own identities
    ]
    arc = [_account(cluster.arc.service_account, cluster.arc.namespace)]
    return [
        # Not in the runners' namespace, where whoever creates a pod could borrow it.
        manifest("v1", "ServiceAccount", AUTOSCALER_ACCOUNT, SYSTEM_NAMESPACE),
        *_grant(AUTOSCALER_ROLE, cluster.namespace, AUTOSCALER_PERMISSIONS, autoscaler),
        *_grant(ARC_ROLE, cluster.namespace, ARC_PERMISSIONS, arc),
        *_grant("autoscaler-doctor", cluster.arc.namespace, ARC_INSPECTION_PERMISSIONS, autoscaler),
    ]


def _account(name: str, namespace: str) -> Manifest:
    return {"kind": "ServiceAccount", "name": name, "namespace": namespace}


def _grant(
    name: str, namespace: str, permissions: Iterable[Permission], subjects: list[Manifest]
) -> list[Manifest]:
    rules = [
        without_blanks(
            {
                "apiGroups": [permission.group],
                "resources": [permission.resource],
                "resourceNames": [permission.name] if permission.name else None,
                "verbs": list(permission.verbs),
            }
        )
        for permission in permissions
    ]
    role = {"apiGroup": _RBAC, "kind": "Role", "name": name}
    return [
        manifest(f"{_RBAC}/v1", "Role", name, namespace) | {"rules": rules},
        manifest(f"{_RBAC}/v1", "RoleBinding", name, namespace)
        | {"roleRef": role, "subjects": subjects},
    ]
