"""What the status page shows of a fleet: a bounded choice, with the most pressing always in it."""

import asyncio
import heapq
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from autoscaler.errors import suggest
from autoscaler.fleet.quantities import priced_units
from autoscaler.model.jobs import Job
from autoscaler.scheduling import Plan
from autoscaler.scheduling.scoring import score_clusters
from autoscaler.service.reports.explain import why_queued
from autoscaler.service.reports.messages import describe_wait
from autoscaler.service.reports.status import Json, offer_report
from autoscaler.service.reports.waits import wait_of
from autoscaler.service.runtime.http import RefusalError

_AT_A_GLANCE = {"pools": 6, "clusters": 10, "accounts": 6, "jobs": 10}
_ON_ITS_OWN = {"pools": 500, "clusters": 500, "accounts": 60, "jobs": 200}
_OFFERS_AT_A_GLANCE = 5
_JOBS_OF_A_POOL = 50
_MAX_GAUGES = 3


@dataclass(frozen=True)
class View:
    """With neither field, the whole fleet at a glance."""

    section: str | None = None
    pool: str | None = None

    @classmethod
    def asked_by(cls, query: Mapping[str, str]) -> "View":
        if pool := query.get("pool"):
            return cls(pool=pool)
        return cls(query["show"] if query.get("show") in _ON_ITS_OWN else None)

    def most(self, section: str) -> int:
        if self.pool:
            return {"pools": 1, "jobs": _JOBS_OF_A_POOL}.get(section, 0)
        if self.section:
            return _ON_ITS_OWN[section] if section == self.section else 0
        return _AT_A_GLANCE[section]


async def overview(plan: Plan, status: Json, view: View) -> Json:
    """The status report cut down to the view, with its offers and its waiting jobs."""
    fleet = plan.snapshot.fleet
    if view.pool and view.pool not in fleet.pools:
        name = view.pool[:100]
        raise RefusalError(404, f"no pool is called '{name}'. {suggest(name, fleet.pools)}")
    in_view = [pool for pool in status["pools"] if view.pool in (None, pool["name"])]
    pools = _chosen(in_view, view.most("pools"), _pool_urgency)
    if view.section is None:
        most = _ON_ITS_OWN["clusters"] if view.pool else _OFFERS_AT_A_GLANCE
        for pool in pools:
            await asyncio.sleep(0)  # webhooks and passes need not wait for the whole page
            pool |= _placement(plan, pool["name"], most)
    clusters = _chosen(status["clusters"], view.most("clusters"), _cluster_urgency)
    return status | {
        "view": view,
        "project": fleet.github.url.name,
        "currency": fleet.currency,
        "totals": _totals(status, in_view),
        "cluster_names": list(fleet.clusters),
        "pools": pools,
        "clusters": [cluster | {"gauges": _gauges(plan, cluster["name"])} for cluster in clusters],
        "accounts": _chosen(status["accounts"], view.most("accounts"), _account_urgency),
        "jobs": await _oldest_jobs(plan, [pool["name"] for pool in in_view], view.most("jobs")),
    }


def _chosen(entries: list[Json], most: int, urgency: Callable[[Json], Any]) -> list[Json]:
    """In the fleet file's order, so that they do not change places as the page refreshes."""
    names = {entry["name"] for entry in heapq.nlargest(most, entries, key=urgency)}
    return [entry for entry in entries if entry["name"] in names]


def _pool_urgency(pool: Json) -> tuple[bool, bool, int]:
    load = _roughly(pool["queued"] + pool["runners"]["busy"])
    return not pool["listening"], bool(pool["waiting"]), load


def _cluster_urgency(cluster: Json) -> tuple[bool, bool, int]:
    load = _roughly(cluster["runners"]["busy"])
    return cluster["state"] == "unreachable", bool(cluster["cordons"]), load


def _account_urgency(account: Json) -> tuple[bool, float]:
    return account["balance_unknown"] or not account["funded"], account["pace_per_day"] or 0


def _roughly(count: int) -> int:
    """So that a job more or less seldom changes what is shown."""
    return count.bit_length()


def _totals(status: Json, pools: list[Json]) -> Json:
    runners = Counter[str]()
    for pool in pools:
        runners.update(pool["runners"])
    paces = [a["pace_per_day"] for a in status["accounts"] if a["pace_per_day"] is not None]
    return {section: len(status[section]) for section in ("pools", "clusters", "accounts")} | {
        "jobs": sum(pool["queued"] for pool in pools),
        "runners": runners,
        "ready": sum(cluster["state"] == "ready" for cluster in status["clusters"]),
        "credit_left": sum(account["credit_left"] for account in status["accounts"]),
        "pace_per_day": sum(paces) if paces else None,
    }


def _placement(plan: Plan, pool: str, most: int) -> Json:
    scores, names = (
        score_clusters(plan.tracker, pool),
        list(plan.snapshot.fleet.terms[pool]),
    )
    shares, wait = scores.shares, wait_of(plan, pool)
    if len(names) > _OFFERS_AT_A_GLANCE:  # a few are easier to follow if they keep their places
        names.sort(key=lambda name: -shares.get(name, 0))
    rest = names[most:]
    return {
        "offers": [{"name": n} | offer_report(plan, n, pool, scores) for n in names[:most]],
        "other_offers": len(rest),
        "other_share": sum(shares.get(name, 0) for name in rest),
        "fix": describe_wait(plan, pool, wait)[1] if wait else None,
    }


def _gauges(plan: Plan, cluster: str) -> list[Json]:
    """The ceilings that it is nearest to."""
    used = plan.tracker.used[cluster]
    gauges: list[Json] = [
        {
            "name": resource,
            "used": float(priced_units(resource, used.get(resource, 0))),
            "ceiling": float(priced_units(resource, ceiling)),
            "share": used.get(resource, 0) / ceiling,
        }
        for resource, ceiling in plan.snapshot.fleet.ceilings[cluster].items()
        if ceiling
    ]
    return _chosen(gauges, _MAX_GAUGES, lambda gauge: gauge["share"])


async def _oldest_jobs(plan: Plan, pools: list[str], most: int) -> list[Json]:
    queued = ((job, pool, n) for pool in pools for n, job in enumerate(plan.demands[pool].queued))
    jobs: list[Json] = []
    for job, pool, place in heapq.nsmallest(most, queued, key=lambda entry: _since(entry[0])):
        if len(jobs) % 10 == 0:
            await asyncio.sleep(0)
        _, summary, fix = why_queued(job, pool, place, plan)
        jobs.append(
            {"id": job.id, "name": job.name, "repository": job.repository, "url": job.url}
            | {"pool": pool, "summary": summary, "fix": fix}
            | {"waited": max(plan.snapshot.now - _since(job), 0)}
        )
    return jobs


def _since(job: Job) -> float:
    return job.created_at or job.heard_at
