"""What the onboarding, node and maintenance controllers forbid the scheduler."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from autoscaler.model.maintenance import Window
from autoscaler.model.onboarding import Onboarding
from autoscaler.model.quarantine import Quarantine


@dataclass(frozen=True)
class Restrictions:
    """Onboarding records, quarantined nodes and maintenance windows, each by cluster."""

    admissions: Mapping[str, Onboarding] = field(default_factory=dict)
    """A cluster that has none is not restricted."""
    quarantined: Mapping[str, Mapping[str, Quarantine]] = field(default_factory=dict)
    """Then by node."""
    windows: Mapping[str, Sequence[Window]] = field(default_factory=dict)
    """Those that are open or to come."""
