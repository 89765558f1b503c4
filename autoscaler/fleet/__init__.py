"""fleet.yaml: its model, and reading it with errors that point at a line."""

from autoscaler.fleet.includes import read_source
from autoscaler.fleet.load import CheckResult, check_fleet, load_fleet
from autoscaler.fleet.problems import FleetError, Problem
from autoscaler.fleet.quantities import Resources
from autoscaler.fleet.schema import Account, Cluster, Fleet, Grant, Offer, Pool

__all__ = [
    "Account",
    "CheckResult",
    "Cluster",
    "Fleet",
    "FleetError",
    "Grant",
    "Offer",
    "Pool",
    "Problem",
    "Resources",
    "check_fleet",
    "load_fleet",
    "read_source",
]
