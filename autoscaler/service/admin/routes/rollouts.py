"""Templates in the admin API: which is in use, whether an image is verified, and trying again."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel

from autoscaler.errors import suggest
from autoscaler.model.rollouts import Rollout
from autoscaler.rollouts.trial_runners import is_retried_hourly
from autoscaler.rollouts.verification import verify
from autoscaler.scheduling import Plan, Snapshot
from autoscaler.scheduling.eligibility import unavailable
from autoscaler.scheduling.reasons import Reason
from autoscaler.service.admin.calls import Call, Route
from autoscaler.service.loop import Leader
from autoscaler.service.reports.audit import audit_log
from autoscaler.service.reports.messages import timestamp
from autoscaler.service.runtime.http import RefusalError, parse
from autoscaler.store import StoreError

Json = dict[str, Any]

_PASS_SECONDS = 15
_STILL_EXPECTED = (None, Reason.NO_TEMPLATE, Reason.BACKING_OFF)


class _Question(BaseModel):
    pool: str
    stage: str
    image: str


class RolloutRoutes:
    def __init__(self, plan: Callable[[], Awaitable[Plan]], leader: Callable[[], Leader]) -> None:
        self._plan, self._leader = plan, leader

    def routes(self) -> list[Route]:
        return [
            Route("GET", "/api/v1/verification", self._verification),
            Route("POST", "/api/v1/pools/{name}/retry", self._retry),
        ]

    async def _verification(self, call: Call) -> Json:
        asked, snapshot = parse(_Question, call.query), (await self._plan()).snapshot
        pool, stages = asked.pool, snapshot.fleet.stages_of(_known_pool(asked.pool, snapshot))
        if asked.stage not in stages:
            advice = suggest(asked.stage, stages)
            raise RefusalError(404, f"{pool} is in no stage called '{asked.stage}'. {advice}")
        rollouts = {c: snapshot.rollouts.get((c, pool)) for c in stages[asked.stage]}
        excused = frozenset(
            c for c in rollouts if unavailable(snapshot, c, pool) not in _STILL_EXPECTED
        )
        found = verify(asked.image, rollouts, snapshot.fleet.gitops.promotion.min_jobs, excused)
        return asked.model_dump() | {
            "verdict": found.verdict,
            "reason": found.reason,
            "jobs": found.evidence.jobs,
            "evidence": asdict(found.evidence),
            "baseline": asdict(found.baseline),
            "clusters": [{"name": c, "template": template_report(r)} for c, r in rollouts.items()],
        }

    async def _retry(self, call: Call) -> Json:
        pool = _known_pool(call.parts["name"], (await self._plan()).snapshot)
        clusters: list[str] = []
        told = self._leader().tell(
            lambda fleet_state, now: clusters.extend(fleet_state.retry_template(pool, now))
        )
        try:
            await asyncio.wait_for(told, _PASS_SECONDS)
        except (TimeoutError, StoreError):
            raise RefusalError(503, "scheduling is paused. Try again once it is not.") from None
        audit_log.info("retry the template of pool %r on %r", pool, clusters)
        return {"pool": pool, "clusters": clusters}


def _known_pool(pool: str, snapshot: Snapshot) -> str:
    if pool not in (pools := snapshot.fleet.pools):
        raise RefusalError(404, f"no pool is called '{pool}'. {suggest(pool, pools)}")
    return pool


def template_report(rollout: Rollout | None) -> Json | None:
    if rollout is None:
        return None
    return {
        "image": rollout.current.image,
        "since": timestamp(rollout.current.since),
        "evidence": asdict(rollout.current.evidence),
        "problem": rollout.blame and rollout.blame.reason,
        "gone_back": rollout.gone_back,
        "image_in_use": rollout.in_use.image,
    }


def obsolete_warning(snapshot: Snapshot, pool: str) -> str:
    """It names the images that clusters use, which need not be the fleet file's."""
    spec = snapshot.fleet.pools[pool]
    trials = (rollout.in_use for (_, of), rollout in snapshot.rollouts.items() if of == pool)
    images = " and ".join(sorted({t.image for t in trials if t.obsolete})) or spec.image
    fix = "Update its image"
    if spec.follows_releases:
        fix = f"If 'doctor' cannot look up the newest release, set pools.{pool}.image"
    return f"pool {pool}: GitHub refuses the runner in {images} as obsolete. {fix}"


def drift_warnings(snapshot: Snapshot) -> Iterator[str]:
    """One for each pool, however many clusters its template has reached."""
    drifted: dict[str, dict[str, Rollout]] = {}
    for (cluster, pool), rollout in snapshot.rollouts.items():
        if rollout.gone_back:
            drifted.setdefault(pool, {})[cluster] = rollout
    for pool, rollouts in drifted.items():
        first, rollout = min(rollouts.items())
        more = f" and {len(rollouts) - 1} more" if len(rollouts) > 1 else ""
        assert rollout.blame
        fix = f"Mend or revert the change, or run 'autoscaler pool retry {pool}'"
        follows = snapshot.fleet.pools[pool].follows_releases
        if follows and is_retried_hourly(rollout, follows=True):
            fix = "It is tried again every hour, with one runner"
        yield (
            f"pool {pool} has drifted from its template on {first}{more}: runners are made from "
            f"the last good one ({rollout.in_use.image}), since {rollout.blame.reason}. {fix}"
        )
