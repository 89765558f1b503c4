"""A job history, as `simulate` replays it."""

from typing import NamedTuple


class TracedJob(NamedTuple):
    """One job of a history: when it was queued, for which labels, and how long it ran."""

    id: str
    queued_at: float
    labels: tuple[str, ...]
    duration_seconds: float
    repository: str = ""


class Run(NamedTuple):
    """One runner's life in a replay. It is billed from `created_at` to `ended_at`."""

    job_id: str | None
    pool: str
    cluster: str
    created_at: float
    started_at: float | None
    ended_at: float
