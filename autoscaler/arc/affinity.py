"""Adds node affinity to a pod's spec, on top of whatever its template requires."""

from collections.abc import Collection, Mapping

from autoscaler.kube.api import Json
from autoscaler.kube.untrusted import part, parts
from autoscaler.model.nodes import HOSTNAME_LABEL, Node

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_MAX_LABEL = 63


def pinned(spec: Json, node: str | None) -> Json:
    """Pins a pod to a node by affinity. `nodeName` would bypass the scheduler and its
    preemption.
    """
    if node is None:
        return spec
    return _requiring(spec, "matchFields", "metadata.name", "In", [node])


def avoiding(spec: Json, hostnames: Collection[str]) -> Json:
    """Keeps a pod off nodes by label, since Karpenter adds no node for a pod with `matchFields`."""
    if not hostnames:
        return spec
    return _requiring(spec, "matchExpressions", HOSTNAME_LABEL, "NotIn", sorted(hostnames))


def hostnames(names: Collection[str], nodes: Mapping[str, Node]) -> set[str]:
    """Returns the nodes' hostname labels. A node that cannot be read is assumed to use its name."""
    labels = (nodes[n].labels.get(HOSTNAME_LABEL, n) if n in nodes else n for n in names)
    return {label for label in labels if len(label) <= _MAX_LABEL}


def _requiring(spec: Json, kind: str, key: str, operator: str, values: list[str]) -> Json:
    """Adds a requirement to every node selector term, since a node has to match only
    one of them.
    """
    affinity, nodes = part(spec, "affinity"), part(spec, "affinity", "nodeAffinity")
    requirement = {"key": key, "operator": operator, "values": values}
    terms = [
        # An empty term matches no node, and adding to it would make it match some.
        term | {kind: [*parts(term.get(kind)), requirement]} if any(term.values()) else term
        for term in parts(part(nodes, _REQUIRED).get("nodeSelectorTerms"))
    ]
    nodes = nodes | {_REQUIRED: {"nodeSelectorTerms": terms or [{kind: [requirement]}]}}
    return spec | {"affinity": affinity | {"nodeAffinity": nodes}}
