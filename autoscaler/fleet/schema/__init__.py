"""The typed model of fleet.yaml. Its descriptions feed editors and the reference."""

from autoscaler.fleet.schema.accounts import Account, Grant
from autoscaler.fleet.schema.clusters import Cluster, Offer, OfferRule
from autoscaler.fleet.schema.editors import json_schema
from autoscaler.fleet.schema.fleet import Fleet, Hub
from autoscaler.fleet.schema.github import Target
from autoscaler.fleet.schema.pools import DEFAULT_RUNNER_IMAGE, Pool

__all__ = [
    "DEFAULT_RUNNER_IMAGE",
    "Account",
    "Cluster",
    "Fleet",
    "Grant",
    "Hub",
    "Offer",
    "OfferRule",
    "Pool",
    "Target",
    "json_schema",
]
