"""What one scheduling pass is told of the world outside the fleet's state."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from autoscaler.fleet import Fleet
from autoscaler.model.clusters import ClusterView
from autoscaler.model.cordons import Cordon
from autoscaler.model.restrictions import Restrictions
from autoscaler.model.scale_sets import ScaleSetView


@dataclass(frozen=True)
class PassInputs:
    """The fleet file, the time, and what GitHub, the clusters and the controllers show."""

    fleet: Fleet
    now: float
    scale_sets: Mapping[str, ScaleSetView] = field(default_factory=dict)
    clusters: Mapping[str, ClusterView] | None = None
    """None if the clusters were not looked at, in which case their last views stand."""
    cordons: Collection[Cordon] = ()
    restrictions: Restrictions = field(default_factory=Restrictions)
    throttled: Collection[str | None] = ()
    """The GitHub targets that have asked for a pause in registering runners."""
