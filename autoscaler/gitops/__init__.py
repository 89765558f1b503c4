"""Manifests that a cluster needs, rendered from the fleet file."""

from autoscaler.gitops.cluster import cluster_manifests
from autoscaler.gitops.text import to_yaml

__all__ = ["cluster_manifests", "to_yaml"]
