"""The `probation` section: the limits on a newly donated cluster."""

from autoscaler.fleet.schema.base import Section, written
from autoscaler.fleet.values import Count, Share


class Probation(Section):
    """How much work a donated cluster gets on probation, and how long probation lasts."""

    share: Share = written("5%")
    """The maximum share of a pool's runners that a cluster on probation gets, if other clusters can
    run the pool. It may always have one runner."""
    jobs: Count = 50
    """The number of jobs on which a cluster on probation is evaluated. 0 turns probation off."""
