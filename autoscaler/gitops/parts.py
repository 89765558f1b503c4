"""A part is what one Argo CD Application delivers to one cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from autoscaler.manifests.manifest import Manifest


@dataclass(frozen=True)
class Chart:
    name: str
    release: str
    values: Mapping[str, Any] = field(default_factory=dict)
    repository: str | None = None
    """None for a chart of ours, which is copied from `files`."""
    version: str | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    """By path within the chart."""
    cluster_kinds: Sequence[tuple[str, str]] = ()
    """The group and kind of each cluster-wide object that it makes, for its AppProject."""


@dataclass(frozen=True)
class Part:
    name: str
    namespace: str
    """Where its chart is released, and where any object without a namespace goes."""
    wave: int = 0
    """A part with a lower one is synced first."""
    manifests: Sequence[Manifest] = ()
    chart: Chart | None = None
