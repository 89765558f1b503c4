"""What an operator has told the scheduler, outside the fleet file."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Cordon:
    cluster: str
    pool: str | None
    """None covers every pool."""
    drain: bool
    """Also retire the runners that have no job."""
    reason: str
    since: float

    def covers(self, cluster: str, pool: str) -> bool:
        return self.cluster == cluster and self.pool in (None, pool)
