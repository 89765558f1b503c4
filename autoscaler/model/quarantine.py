"""The stored record of a quarantined node, with its diagnosis and its repair report."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from pydantic import Field


class Cause(StrEnum):
    """Why a node was quarantined. The values appear in the admin API."""

    FAILURES = "failures"
    FAULT = "fault"
    OPERATOR = "operator"


@dataclass(frozen=True, slots=True)
class Evidence:
    """One failure or fault that counts against a node."""

    at: float
    kind: str
    """`failed`, `lost`, `not_started`, `condition` or `device`."""
    what: str
    job_id: int | None = None
    url: str | None = None
    chance: float | None = None
    """The chance of that failure on a healthy node, judging by similar jobs elsewhere."""


@dataclass(frozen=True)
class Diagnosis:
    """What is wrong with a node, and the evidence for it."""

    cause: Cause
    summary: str
    evidence: tuple[Evidence, ...] = ()
    pool: str | None = None
    """A pool that has run on the node, so that its probe will fit there."""


@dataclass(frozen=True)
class Report:
    """The delivery state of a repair report. It outlasts readmission, so a relapse sends none."""

    id: str
    made_at: float
    sent: frozenset[str] = frozenset()
    """The channels that have accepted it."""
    tries: int = 0
    due_at: float | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Quarantine:
    """A node that new runners keep off, or kept off until it was recently readmitted."""

    cluster: str
    node: str
    uid: str
    diagnosis: Annotated[Diagnosis, Field(alias="charge")]  # its name in Redis and in backups
    since: float
    probe_at: float | None
    """When the next probe is due, or None if only an operator can release the node."""
    report: Report
    strikes: int = 1
    probe_note: str | None = None
    released_at: float | None = None

    @property
    def key(self) -> str:
        return f"{self.cluster}/{self.node}"
