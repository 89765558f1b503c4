"""The sync waves, security settings and manifest helpers that the add-ons share."""

from enum import IntEnum

from autoscaler.gitops.hub.objects import NEVER_PRUNED
from autoscaler.manifests.manifest import Manifest, manifest

SECCOMP = {"seccompProfile": {"type": "RuntimeDefault"}}
UNPRIVILEGED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
LINUX = {"kubernetes.io/os": "linux"}


class AddonWave(IntEnum):
    """The add-ons' sync order. The agents are last, so that no runner waits for them."""

    ARC = 0
    AGENTS = 1


def namespace(name: str, pod_security: str) -> Manifest:
    labels = {"pod-security.kubernetes.io/enforce": pod_security}
    return manifest("v1", "Namespace", name, labels=labels, annotations=NEVER_PRUNED)


def resources(cpu: str, memory: str, memory_limit: str) -> Manifest:
    return {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory_limit}}
