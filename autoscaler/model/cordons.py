"""Cordons, by which an operator takes a cluster out of service without editing the fleet file."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Cordon:
    """An order to place no runners on a cluster, and with `drain` to retire its idle ones."""

    cluster: str
    pool: str | None
    """None covers every pool."""
    drain: bool
    """Also retire the runners that have no job."""
    reason: str
    since: float

    def covers(self, cluster: str, pool: str) -> bool:
        return self.cluster == cluster and self.pool in (None, pool)
