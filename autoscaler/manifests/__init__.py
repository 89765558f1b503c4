"""Manifests that a cluster needs, rendered from the fleet file."""

from autoscaler.manifests.cluster import cluster_manifests
from autoscaler.manifests.yaml_text import to_yaml

__all__ = ["cluster_manifests", "to_yaml"]
