"""Workflow jobs, as webhooks and the REST API report them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple


class JobState(StrEnum):
    """A job's state at GitHub. A job moves through these only in this order."""

    WAITING = "waiting"
    QUEUED = "queued"
    IN_PROGRESS = "in_progress"
    COMPLETED = "completed"


_RANK = {state: rank for rank, state in enumerate(JobState)}


class Result(StrEnum):
    """How a job on one of our runners ended. The values are public."""

    SUCCESS = "success"
    FAILURE = "failure"
    CANCELLED = "cancelled"
    INFRASTRUCTURE = "infrastructure"
    UNKNOWN = "unknown"


class JobKey(NamedTuple):
    """A job's repository, run and name: all that webhooks and scale-set messages share at first."""

    repository: str
    run_id: int
    name: str

    @classmethod
    def of(cls, repository: str, run_id: int, name: str) -> "JobKey":
        return cls(repository.casefold(), run_id, name)


@dataclass(frozen=True, slots=True)
class Job:
    """One report of a job, or several merged."""

    id: int
    state: JobState
    labels: tuple[str, ...]
    heard_at: float
    """When this state was first reported, by our clock. The other times are GitHub's."""
    repository: str = ""
    run_id: int = 0
    name: str = ""
    url: str | None = None
    gated: bool = False
    """It deploys to an environment, so GitHub may call it queued before it is approved."""
    runner_name: str | None = None
    conclusion: str | None = None
    created_at: float | None = None
    started_at: float | None = None
    completed_at: float | None = None
    workflow: str = ""
    head_branch: str = ""
    head_sha: str = ""
    attempt: int = 1
    """Of its run."""

    @property
    def key(self) -> JobKey:
        return JobKey.of(self.repository, self.run_id, self.name)


class Step(NamedTuple):
    """One step that a job ran. Steps are kept only until their job's trace is sent."""

    name: str
    started_at: float
    completed_at: float
    conclusion: str


def merge(reports: Iterable[Job]) -> Job:
    """The furthest state reported. Neither order nor repetition changes the result."""
    ordered = sorted(reports, key=lambda r: (-_RANK[r.state], not r.runner_name, r.heard_at))
    return replace(
        ordered[0],
        gated=any(report.gated for report in ordered),
        runner_name=next((r.runner_name for r in ordered if r.runner_name), None),
        started_at=next((r.started_at for r in ordered if r.started_at), None),
    )


class ResultKey(NamedTuple):
    """What finished jobs are counted by."""

    cluster: str
    pool: str
    result: Result


@dataclass(frozen=True, slots=True)
class StuckJob:
    """What has been done for a job that stays queued with no runner on its way."""

    runners_given: int
    next_check_at: float
    owed: bool = False
    """The REST API says that it is still queued, and its runner is not placed yet."""
    awaiting_approval: bool = False
    pool: str | None = None
    """Of the last runner that it was given."""
