"""The simulated GitHub's jobs, runners and scale sets."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


def _now() -> float:
    """Looks the clock up at each call, so that a virtual one can take its place."""
    return time.time()


class ApiError(Exception):
    """An error answer of the simulated GitHub. `type_name` is the Actions service's exception."""

    def __init__(
        self, status: int, message: str, type_name: str = "", headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.type_name, self.headers = status, type_name, headers


@dataclass(eq=False)
class SimJob:
    """A workflow job in the simulated GitHub."""

    id: int
    uuid: str
    run_id: int
    name: str
    repository: str
    labels: tuple[str, ...]
    seconds: float
    status: str = "queued"
    needs_approval: bool = False
    silent: bool = False
    """None of its webhooks arrives."""
    stalled: bool = False
    routable: bool = True
    """False if no runner group admits its repository."""
    cancelled_before_pickup: bool = False
    """It is cancelled as it is handed to a runner, which then exits 0."""
    bound: bool = False
    """It was handed to a runner that has died, and goes to no other."""
    completion_announced: bool = False
    cut_short: asyncio.Event = field(default_factory=asyncio.Event)
    """Set it to have its runner finish now."""
    commit: str | None = None
    attempt: int = 1
    conclusion: str | None = None
    scale_set: "SimScaleSet | None" = None
    runner: "SimRunner | None" = None
    requeues: int = 0
    created_at: float = field(default_factory=_now)
    assigned_at: float | None = None
    started_at: float | None = None
    completed_at: float | None = None


@dataclass(eq=False)
class SimRunner:
    """A registered runner in the simulated GitHub."""

    id: int
    name: str
    scale_set: "SimScaleSet"
    secret: str
    registered_at: float = field(default_factory=_now)
    connected: bool = False
    died_at: float | None = None
    job: SimJob | None = None
    called: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when it gets a job, or is removed."""


@dataclass(eq=False)
class SimScaleSet:
    """A scale set in the simulated GitHub, with its session, jobs and pending messages."""

    id: int
    name: str
    group_id: int
    labels: tuple[str, ...]
    session_id: str | None = None
    expired_session_id: str | None = None
    polls: int = 0
    """The number of polls in progress."""
    polled_at: float = field(default_factory=_now)
    capacity: int | None = None
    connected_at: float = field(default_factory=_now)
    # Dicts serve as ordered sets.
    backlog: dict[SimJob, None] = field(default_factory=dict)
    offered: dict[SimJob, None] = field(default_factory=dict)
    assigned: dict[SimJob, None] = field(default_factory=dict)
    running: dict[SimJob, None] = field(default_factory=dict)
    idle: dict[SimRunner, None] = field(default_factory=dict)
    items: list[Json] = field(default_factory=list)
    unacknowledged: tuple[int, list[Json]] | None = None
    last_message_id: int = 0
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    # For tests to look at
    sessions_opened: int = 0
    capacities_advertised: set[int] = field(default_factory=set)

    def serves(self, job: SimJob) -> bool:
        return {*map(str.casefold, job.labels)} <= {*map(str.casefold, self.labels)}
