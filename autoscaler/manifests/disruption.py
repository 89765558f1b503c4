"""The PodDisruptionBudget that makes a node's drain wait for its jobs."""

from autoscaler.manifests.manifest import Manifest, manifest
from autoscaler.model.objects import MANAGED_BY, PLACEHOLDER_KEY, PROBE_KEY

OUR_PODS = {
    "matchLabels": MANAGED_BY,
    "matchExpressions": [
        {"key": key, "operator": "DoesNotExist"} for key in (PLACEHOLDER_KEY, PROBE_KEY)
    ],
}
"""Runners' pods, and those that the hooks make for their jobs."""

_MORE_THAN_ANY_CLUSTER_RUNS = 1_000_000


def disruption_budget(namespace: str, selector: Manifest) -> Manifest:
    """Not `maxUnavailable: 0`, which needs pods whose owner has a replica count."""
    spec = {"minAvailable": _MORE_THAN_ANY_CLUSTER_RUNS, "selector": selector}
    return manifest("policy/v1", "PodDisruptionBudget", "runners", namespace) | {"spec": spec}
