"""Finds the running job that an artifact token stands for."""

import hmac
from dataclasses import dataclass

from autoscaler.model.artifacts import RunId
from autoscaler.model.jobs import JobState
from autoscaler.model.runners import AVAILABLE, RunnerState
from autoscaler.service.runtime.http import RefusalError
from autoscaler.store import Store

_MAX_TOKEN = 400


@dataclass(frozen=True)
class Caller:
    """The job that makes an artifact call."""

    runner: str
    cluster: str
    run: RunId
    attempt: int | None
    """Only a webhook tells it, and none has yet."""
    started_at: float


async def identify(store: Store, token: str) -> Caller:
    """The job's run comes from GitHub, and never from the job or its cluster."""
    name = token.rpartition(".")[0]
    plausible = name and token.isascii() and len(token) < _MAX_TOKEN
    if not (plausible and hmac.compare_digest(token, await store.artifacts.token_of(name))):
        raise RefusalError(401, "the token is not one that was given to a runner")
    over = RefusalError(401, "the token's runner no longer holds a job")
    if (runner := await store.records.runner(name)) is None:
        raise over
    if await store.gateway.is_shut_out(runner.cluster, runner.placed_at):
        raise RefusalError(401, "the token's cluster has been cut off")
    # A job can reach its first step before GitHub has said who took it.
    early = RefusalError(425, "GitHub has not said that the token's runner holds a job")
    if runner.state is not RunnerState.BUSY:
        raise early if runner.state in AVAILABLE else over
    record = await store.jobs.get(runner.job_id) if runner.job_id else None
    if record and record.job.state is JobState.COMPLETED:
        raise over
    key = record.job.key if record else runner.job_key
    if not (key and key.repository and key.run_id):
        raise early
    attempt = record.job.attempt if record else None
    return Caller(
        name, runner.cluster, RunId(key.repository, key.run_id), attempt, runner.state_since
    )
