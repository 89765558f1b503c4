"""Times at which a cluster, or one of its nodes, must be free of jobs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Source(StrEnum):
    """Where a maintenance window came from. The values appear in JSON."""

    FLEET = "fleet"
    API = "api"
    NOTICE = "notice"
    TRAIN = "train"


@dataclass(frozen=True, slots=True)
class Window:
    """A period in which a cluster, or one of its nodes, must run no job."""

    cluster: str
    starts: float
    ends: float | None
    """None lasts until it is withdrawn."""
    reason: str = ""
    node: str | None = None
    """None is the whole cluster."""
    source: Source = Source.API
    id: str | None = None
    """Of one that the API can remove."""


class Step(StrEnum):
    """How far rolling maintenance is with its current cluster. The values appear in JSON."""

    WAITING = "waiting"
    DRAINING = "draining"
    HOOK = "hook"
    QUALIFYING = "qualifying"
    ARRIVED = "arrived"


@dataclass(frozen=True)
class Train:
    """The progress of one round of rolling maintenance, which the fleet file calls a train."""

    departed_at: float
    ahead: tuple[str, ...]
    """At any step but the first and the last, it is at the first of these."""
    step: Step
    step_since: float
    visited: tuple[str, ...] = ()
    skipped: Mapping[str, str] = field(default_factory=dict)
    """Each with why."""
    note: str | None = None
    """What it waits for."""
    halted: str | None = None
    conductor: str | None = None
    """The command that drives it, until its lease ends."""
    lease_until: float = 0

    @property
    def cluster(self) -> str | None:
        return None if self.step in (Step.WAITING, Step.ARRIVED) else self.ahead[0]

    def needs_an_operator(self, now: float) -> bool:
        return bool(self.halted or (self.holds(now) and now >= self.lease_until))

    def holds(self, now: float) -> str | None:
        """A drain that nobody would follow up is undone. After a hook, only a pass will do."""
        abandoned = self.step is Step.DRAINING and now >= self.lease_until
        return None if abandoned else self.cluster
