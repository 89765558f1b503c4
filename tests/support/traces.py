"""Traces in few words, and what their replays cost by a reckoning of the test's own."""

import itertools
import random
from collections import Counter
from datetime import UTC, datetime

from autoscaler.model.traces import TracedJob
from autoscaler.sandbox.replay.loop import Replay
from autoscaler.sandbox.replay.workload import workload

MONDAY = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
HOUR, DAY = 3600, 86400
CASH = {"cash_limit_per_month": "unlimited"}

_ids = itertools.count(1)


def burst(count, pool="cpu", seconds=HOUR, at=0):
    return [TracedJob(str(next(_ids)), MONDAY + at, (pool,), seconds) for _ in range(count)]


def stream(per_day, days, pool="cpu", minutes=60, first_day=0, seed=0):
    """Arrivals at random, with durations that have a long tail."""
    chance = random.Random(seed)
    return [
        job
        for _ in range(per_day * days)
        for seconds in [min(chance.lognormvariate(-0.32, 0.8) * minutes * 60, 6 * HOUR)]
        for job in burst(1, pool, seconds, (first_day + chance.uniform(0, days)) * DAY)
    ]


def in_order(fleet, trace):
    return workload(fleet, sorted(trace, key=lambda job: job.queued_at)).jobs


def replayed(fleet, trace, strategy="lowest-cash"):
    return Replay(fleet, strategy, 45).run(in_order(fleet, trace))


def jobs_by_cluster(outcome, pool=None):
    return Counter(run.cluster for run in outcome.runs if run.job_id and pool in (None, run.pool))


def spent(fleet, outcome, cluster, first=0, last=1e6):
    """At the fleet file's prices, from day `first` up to day `last`."""
    begin, end = MONDAY + first * DAY, MONDAY + last * DAY
    return sum(
        max(min(run.ended_at, end) - max(run.created_at, begin), 0)
        / HOUR
        * float(fleet.terms[run.pool][cluster].price_per_hour)
        for run in outcome.runs
        if run.cluster == cluster
    )


def priced(account, **prices):
    return {"account": account, "pools": {p: {"price_per_hour": n} for p, n in prices.items()}}
