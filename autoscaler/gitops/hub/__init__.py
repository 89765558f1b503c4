"""Renders what runs on the hub cluster: the autoscaler, the central collector and monitoring."""

from collections.abc import Mapping

from autoscaler.fleet import Fleet
from autoscaler.gitops.hub.collector import collector_notes, collector_parts
from autoscaler.gitops.hub.foundation import foundation_parts
from autoscaler.gitops.hub.monitoring import monitoring_parts
from autoscaler.gitops.hub.service import service_notes, service_parts
from autoscaler.gitops.hub.stack import stack_notes, stack_parts
from autoscaler.gitops.parts import Part

__all__ = ["hub_notes", "hub_parts"]


def hub_parts(fleet: Fleet, sources: Mapping[str, str]) -> list[Part]:
    """Render the hub. `sources` maps each fleet file's path to its text, in the order read."""
    parts = [
        *service_parts(fleet, sources),
        *collector_parts(fleet),
        *monitoring_parts(fleet),
        *stack_parts(fleet),
    ]
    return [*foundation_parts(fleet, parts), *parts]


def hub_notes(fleet: Fleet) -> list[str]:
    return [*service_notes(fleet), *collector_notes(fleet), *stack_notes(fleet)]
