import pytest

from autoscaler.credits.linear_program import NoSolutionError
from autoscaler.sandbox.replay import loop
from tests.support.fleets import grant, make_fleet
from tests.support.traces import (
    CASH,
    DAY,
    MONDAY,
    burst,
    jobs_by_cluster,
    priced,
    replayed,
    spent,
    stream,
)

CLUSTERS = {
    "free": {"capacity": {"cpu": 16}},
    "gift": priced("gift", cpu=1.2) | {"capacity": {"cpu": 24}},
    "own": priced("own", cpu=1),
}
ACCOUNTS = {"gift": {"grants": [grant(60, expires="2026-03-05")]}, "own": CASH}


@pytest.mark.parametrize("strategy", ["lowest-cash", "proportional", "race"])
def test_each_job_runs_once_within_capacity_and_the_ledger_agrees_with_the_runs(strategy):
    fleet = make_fleet(CLUSTERS, {"cpu": {"min_idle": 1}}, accounts=ACCOUNTS)
    trace = {job.id: job for job in stream(150, 2) + burst(30, seconds=0, at=DAY)}

    outcome = replayed(fleet, trace.values(), strategy)

    ran = [run for run in outcome.runs if run.job_id]
    assert sorted(run.job_id for run in ran) == sorted(trace)
    for run in ran:
        job = trace[run.job_id]
        assert max(job.queued_at, run.created_at + 45) <= run.started_at <= job.queued_at + 100
        assert run.ended_at - run.started_at == pytest.approx(job.duration_seconds, abs=1e-3)
    for cluster, most in (("free", 2), ("gift", 3)):
        here = [run for run in outcome.runs if run.cluster == cluster]
        assert most == max(
            sum(r.created_at <= s.created_at < r.ended_at for r in here) for s in here
        )
    for name, balance in outcome.ledger.balances(fleet.accounts, outcome.ended_at).items():
        assert float(balance.charged) == pytest.approx(spent(fleet, outcome, name), abs=1e-3)


def test_no_decision_depends_on_what_is_still_to_come():
    fleet, cut = make_fleet(CLUSTERS, accounts=ACCOUNTS), MONDAY + DAY
    trace = stream(150, 2)
    other = [
        job._replace(duration_seconds=job.duration_seconds + 9000)
        if job.queued_at + job.duration_seconds > cut
        else job
        for job in trace
        if job.queued_at < cut
    ]

    def decisions(jobs):
        runs = replayed(fleet, jobs).runs
        return sorted((run.created_at, run.cluster) for run in runs if run.created_at < cut)

    assert decisions(other + burst(500, at=DAY + 1)) == decisions(trace)


def test_a_race_ignores_prices_and_weights_and_is_repeatable():
    fleet = make_fleet({"a": {"weight": 99}, "b": priced("own", cpu=9)}, accounts={"own": CASH})
    trace = stream(400, 1)

    outcome = replayed(fleet, trace, "race")

    assert jobs_by_cluster(outcome)["b"] == pytest.approx(200, abs=30)
    assert outcome.runs == replayed(fleet, trace, "race").runs


def test_a_cluster_that_starts_cordoned_gets_nothing():
    fleet = make_fleet({"a": {"cordoned": True}, "b": {}})

    assert jobs_by_cluster(replayed(fleet, burst(4))) == {"b": 4}


def test_jobs_run_though_no_plan_can_be_made(monkeypatch):
    def fail(situation):
        raise NoSolutionError("time limit")

    monkeypatch.setattr(loop, "plan_credits", fail)

    outcome = replayed(make_fleet(), burst(4))

    assert (len(outcome.waits), outcome.planning_problem) == (4, "time limit")
