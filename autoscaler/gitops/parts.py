"""Defines a part: the manifests and Helm chart that one Argo CD Application delivers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from autoscaler.manifests.manifest import Manifest


@dataclass(frozen=True)
class HelmChart:
    """A Helm chart, with its release name and values."""

    name: str
    release: str
    values: Mapping[str, Any] = field(default_factory=dict)
    repository: str | None = None
    """The chart's repository, or None for the project's own chart, which is copied from `files`."""
    version: str | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    """The chart's files, by path within the chart."""
    cluster_kinds: Sequence[tuple[str, str]] = ()
    """The group and kind of each cluster-wide object that the chart creates, for its AppProject."""


@dataclass(frozen=True)
class Part:
    """A component, such as ARC or the pools, that one Argo CD Application delivers to one
    cluster."""

    name: str
    namespace: str
    """The namespace of the Helm release, and of any object that names no namespace."""
    wave: int = 0
    """The sync wave. Parts in lower waves are synced first."""
    manifests: Sequence[Manifest] = ()
    chart: HelmChart | None = None
