"""The scheduler: a snapshot of the fleet goes in, and a plan comes out. No I/O, no clock."""

from autoscaler.scheduling.decide import Plan, decide
from autoscaler.scheduling.snapshot import Rotation, Snapshot

__all__ = ["Plan", "Rotation", "Snapshot", "decide"]
