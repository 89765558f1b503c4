"""The names of the fleet's Applications and destination clusters in Argo CD."""

import hashlib

from autoscaler.fleet import Fleet
from autoscaler.fleet.names import kubernetes_name

HUB_DESTINATION = {"server": "https://kubernetes.default.svc"}

_MAX_LENGTH = 63  # Argo CD may put the name in a label
_DIGEST_LENGTH = 12


def application_name(cluster: str, part: str) -> str:
    """Name an Application `CLUSTER.PART`.

    Neither half contains a dot, and nor does the name of any Application of the hub, so names
    cannot collide.
    """
    halves = kubernetes_name(cluster), kubernetes_name(part)
    if len(name := ".".join(halves)) <= _MAX_LENGTH:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:_DIGEST_LENGTH]
    room = (_MAX_LENGTH - _DIGEST_LENGTH - 2) // 2
    return ".".join((*(half[:room].rstrip("-") for half in halves), digest))


def destination(fleet: Fleet, cluster: str) -> dict[str, str]:
    """A cluster's destination.

    `argocd cluster add` names a cluster after its kubeconfig context.
    """
    return {"name": fleet.clusters[cluster].context or cluster}
