import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from autoscaler.credits.linear_program import NoSolutionError
from autoscaler.model.changes import Changes
from autoscaler.model.money import Meter
from autoscaler.service.controllers import planning
from tests.support.fleets import grant
from tests.support.harness import FAST
from tests.support.programs import eventually
from tests.support.traces import CASH, priced

CLUSTERS = {"cheap": priced("own", cpu=1), "dear": priced("own", cpu=2)}


def day(offset):
    return datetime.now(UTC).date() + timedelta(offset)


async def in_effect(h, strategy):
    async def reached():
        return (await h.status())["strategy"]["in_effect"] == strategy

    await eventually(reached)


async def test_a_plan_sends_jobs_to_the_cheapest_cluster_and_follows_an_edit(harness):
    async with harness(CLUSTERS, accounts={"own": CASH}) as h:
        await in_effect(h, "lowest-cash")
        await h.succeed(before := h.queue(4))
        offer = (await h.entry("clusters", "dear"))["pools"][0]
        assert (offer["reason"], offer["cash_cost_per_hour"]) == ("costs_more", 2)

        await h.settle()
        h.write_fleet(CLUSTERS, accounts={"own": CASH}, scheduling={"strategy": "proportional"})
        await in_effect(h, "proportional")
        await h.succeed(after := h.queue(4))

        assert [{h.home(job) for job in jobs} for jobs in (before, after)] == [
            {"cheap"},
            {*CLUSTERS},
        ]


async def test_jobs_run_while_the_solver_hangs(harness, monkeypatch):
    release, solve = threading.Event(), planning.plan_credits
    monkeypatch.setattr(planning, "plan_credits", lambda s: release.wait(60) and solve(s))
    async with harness(CLUSTERS, accounts={"own": CASH}) as h:
        try:
            await h.succeed(h.queue(4))
            assert "until a credit plan is ready" in (await h.status())["strategy"]["note"]
        finally:
            release.set()
        await in_effect(h, "lowest-cash")


async def test_when_planning_fails_the_last_plan_serves_and_then_proportional(harness, monkeypatch):
    def fail(situation):
        raise NoSolutionError("no luck")

    timings = replace(FAST, planning=0.3, stale_plan=5)
    async with harness(CLUSTERS, accounts={"own": CASH}, timings=timings) as h:
        await in_effect(h, "lowest-cash")
        monkeypatch.setattr(planning, "plan_credits", fail)
        await h.warning("credit planning fails, so the plan of 2")
        await h.warning("so proportional is in effect: no luck")
        await h.succeed(h.queue())

        monkeypatch.undo()
        await in_effect(h, "lowest-cash")
        assert not [w for w in (await h.status())["warnings"] if "planning" in w]


async def test_explain_says_that_money_blocks_a_job_and_a_lift_frees_it(harness):
    async with harness({"a": {"account": "x"}}, accounts={"x": {"cash_limit_per_month": 7}}) as h:
        _, waiting = h.queue(1, seconds=60) + h.queue()

        report = await h.explain(waiting, "no_cluster")
        assert report["blocked_by_money"]
        assert (
            "money is what blocks it: a has room, but account x has 7.00 USD" in report["summary"]
        )
        assert (await h.entry("accounts", "x"))["reserve"] >= 6

        await h.post("credits/lift", account="x", duration="1h", by="on call", reason="release")
        await h.succeed([waiting])
        await h.warning("account x may spend any cash until")


async def test_status_warns_of_credit_that_will_lapse_and_of_a_pool_without_money(harness, store):
    week = {Meter(day(-n), "x", "a", "cpu", Decimal(10)): 3_600_000 for n in range(1, 10)}
    await store.records.commit(0, Changes(charges=week))
    accounts = {"x": {"grants": [grant(1090, str(day(-20)), str(day(10)))]}}

    async with harness({"a": {"account": "x"}}, accounts=accounts) as h:
        assert "about 9" in await h.warning(f"USD will lapse unspent on {day(10)}")
        await h.warning(f"pool cpu will have no funded cluster by {day(10)}")

        accounts["x"] = {"grants": [grant(100, str(day(-20)), str(day(10)))]} | CASH
        h.write_fleet({"a": {"account": "x"}}, accounts=accounts)

        async def calm():
            return (await h.status())["warnings"] == []

        await eventually(calm)


async def test_a_jobs_time_reaches_the_statement_and_the_history(harness):
    async with harness({"a": priced("own", cpu=3600)}, accounts={"own": CASH}) as h:
        await h.succeed(jobs := h.queue(3, seconds=2))  # GitHub rounds their ends down to a second
        await h.settle()
        await h.restart()
        statement = await h.service.get(f"credits/statement?first={day(-1)}&last={day(0)}")
        history = (await h.store.records.load()).history

    total, [repository] = statement["total"], [r for r in statement["repositories"] if r["jobs"]]
    assert (repository["name"], repository["jobs"]) == (jobs[0].repository, 3)
    assert 0 < total["idle_cost"] < total["cash"]
    assert history.durations.total() == 3
    assert history.work.total() == round(total["cash"] * 1000)
