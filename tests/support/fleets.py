"""Fleets and records for tests, in few words."""

import json
from dataclasses import replace
from datetime import UTC, datetime

from autoscaler.fleet import check_fleet
from autoscaler.model.jobs import Job, JobState
from autoscaler.model.runners import RunnerState
from autoscaler.state.lifecycle import new_runner

NOW = datetime(2026, 3, 4, 12, tzinfo=UTC).timestamp()  # a Wednesday
GPU = "nvidia.com/gpu"


def grant(amount, starts="2026-01-01", expires="2026-09-01"):
    return {"amount": amount, "starts": starts, "expires": expires}


def fleet_data(clusters=None, pools=None, **sections):
    """Unless it says otherwise, a cluster offers every pool, at 1 an hour if someone pays."""
    pools = pools or {"cpu": {}}
    pools = {name: {"resources": {"cpu": 8}} | pool for name, pool in pools.items()}
    clusters = {
        name: {"pools": {p: {"price_per_hour": 1} if "account" in spec else {} for p in pools}}
        | spec
        for name, spec in (clusters or {"a": {}}).items()
    }
    github = {"url": "https://github.com/example-org"} | sections.pop("github", {})
    return {"version": 1, "github": github, "clusters": clusters, "pools": pools, **sections}


def make_fleet(clusters=None, pools=None, **sections):
    return fleet_from(fleet_data(clusters, pools, **sections))


def fleet_from(data):
    return check_fleet(json.dumps(data).encode(), "fleet.yaml").require()


def make_job(number=1, state=JobState.QUEUED, labels=("cpu",), heard_at=NOW, **fields):
    fields = {"repository": "example-org/project", "run_id": 1, "name": f"job {number}"} | fields
    return Job(number, state, tuple(labels), heard_at, **fields)


def make_runner(fleet, name="r", state=RunnerState.IDLE, pool=None, cluster=None, at=NOW, **fields):
    pool, cluster = pool or next(iter(fleet.pools)), cluster or next(iter(fleet.clusters))
    runner = new_runner(name, pool, cluster, 1, fleet, at)
    usual = {"state": state, "created": state is not RunnerState.PLACED}
    if state in (RunnerState.BUSY, RunnerState.FINISHED):
        usual["started_at"] = at
    return replace(runner, **usual | fields)
