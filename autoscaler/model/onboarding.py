"""A cluster's pinned identity, and its stage from unqualified to admitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from autoscaler.fleet import Fleet
from autoscaler.model.jobs import Result


@dataclass(frozen=True, slots=True)
class Identity:
    """The CA and UID that tell a cluster from any other. A part that cannot be read is None."""

    ca: str | None = None
    """A SHA-256 digest of the certificates that its API server is checked against."""
    uid: str | None = None
    """That of its kube-system namespace."""


class Stage(StrEnum):
    """How far a cluster has come in onboarding. The values appear in JSON."""

    UNQUALIFIED = "unqualified"
    PROBATION = "probation"
    ADMITTED = "admitted"
    REVOKED = "revoked"


@dataclass(frozen=True)
class Onboarding:
    """The stored record of one cluster's identity, stage and qualified machine types."""

    stage: Stage
    since: float
    pinned: Identity = field(default_factory=Identity)
    impostor: Identity | None = None
    """What answered in its place. It stays until an operator accepts one or the other."""
    machine_types: frozenset[str] | None = None
    """Those that have qualified. None is any, as on an owned cluster."""
    results_before: Mapping[Result, int] = field(default_factory=dict)
    """Its jobs' totals when its probation began."""
    note: str = ""
    revoked_at: float | None = None
    """Gateway tokens from before it stay dead, even if the cluster joins again."""

    @property
    def is_shut_out(self) -> bool:
        return self.stage is Stage.REVOKED or self.impostor is not None

    def honours(self, token_made_at: float) -> bool:
        return not self.is_shut_out and (self.revoked_at is None or token_made_at > self.revoked_at)


def machine_type(fleet: Fleet, cluster: str, pool: str) -> str:
    """What a qualification vouches for: a node pool, with the kinds of device that jobs get."""
    devices = sorted(r for r, amount in fleet.pools[pool].resources.items() if amount and "/" in r)
    return "+".join([fleet.clusters[cluster].pools[pool].node_pool or "default", *devices])
