"""Failures that users of other autoscalers reported. Reports 2 and 13 also run in virtual time."""

import asyncio
from collections import Counter
from dataclasses import replace

import pytest

from tests.support.fleets import GPU, grant
from tests.support.harness import FAST
from tests.support.programs import eventually


async def test_report_4_a_cluster_is_drained_under_load(harness):
    async with harness({"a": {}, "b": {}}, {"cpu": {"min_idle": 4}}, boot=0.5) as h:
        long = h.queue(6, seconds=5)
        await h.runners_become(6, state="busy")
        later = h.queue(10)
        await eventually(lambda: h.created().total() >= 20)

        await h.post("clusters/a/drain", reason="upgrade")
        known = {runner["name"] for runner in await h.runners(cluster="a")}
        later += h.queue(10)
        await h.succeed(long + later)
        await eventually(lambda: not h.clusters["a"].view().runners)

        assert "a" in {h.home(job) for job in long}
        assert h.clusters["a"].lifetimes.keys() <= known
        assert await h.runners(retired_because="drained")
        await h.runners_become(4, cluster="b", state="idle")


@pytest.mark.parametrize("ghes", [False, True], ids=["github.com", "GHES"])
async def test_report_5_a_webhook_says_queued_and_statistics_say_zero(harness, github, ghes):
    github.quirks.zero_statistics, github.quirks.ghes = True, ghes
    async with harness() as h:
        await h.succeed(h.queue(seconds=2))

        assert "webhooks showed 1 jobs and GitHub's statistics 0" in await h.warning("pool cpu")
        assert (await h.entry("pools", "cpu"))["disagreement"]["statistics"] == 0
        assert h.created().total() == 1


@pytest.mark.parametrize("hidden", [False, True], ids=["B is known", "no source shows B"])
async def test_report_7_job_b_takes_the_runner_that_job_a_caused(harness, github, hidden):
    github.quirks.zero_statistics = hidden
    clusters = {
        name: {"account": name, "pools": {"cpu": {"price_per_hour": 3600}}} for name in "xy"
    }
    accounts = {name: {"grants": [grant(10**6, expires="2999-01-01")]} for name in "xy"}
    async with harness(clusters, accounts=accounts, boot=1) as h:
        (a,) = h.queue(seconds=0.2)
        (caused,) = await h.runners_become(1)
        (b,) = h.queue(seconds=6, silent=hidden)
        await eventually(lambda: len(a.scale_set.assigned) == 2)
        a.scale_set.assigned = dict.fromkeys([b, a])  # GitHub promises no order

        await eventually(lambda: a.started_at)
        assert b.conclusion is None
        await h.succeed([a, b])
        await h.settle()

        assert b.runner.name == caused["name"]
        assert h.home(a) != h.home(b) == caused["cluster"]
        report = await h.explain(a, "ran")
        assert report["cluster"] == report["runner"]["account"] == h.home(a)
        charged = {entry["name"]: entry["charged"] for entry in (await h.status())["accounts"]}
        assert charged[h.home(b)] > 6  # a price of 1 a second
        assert charged[h.home(a)] == report["runner"]["cost"]


async def test_report_13_github_refuses_no_registration_of_a_burst(harness, github):
    github.quirks.registration_limit, github.quirks.registration_window_seconds = 60, 4
    timings = replace(FAST, registration_window=4)
    limit = {"registrations_per_5_minutes": 60}
    async with harness(pools={"big": {}, "small": {}}, github=limit, timings=timings) as h:
        big = h.queue(130, "big")
        await h.explain(big[-1], "registration_limit")
        (small,) = h.queue(1, "small")
        await h.succeed([*big, small])

    names = [name for _, name in github.world.registrations]
    assert github.world.registrations_refused == 0
    assert names.index(small.runner.name) < 60


async def test_report_15_listening_never_pauses_while_weights_and_limits_change(harness, github):
    async with harness({"a": {}, "b": {}}) as h:
        jobs = []
        for turn in range(2, 10):
            on, off = "ab" if turn % 2 else "ba"
            offer = {"cpu": {"max_runners": 10 + turn}}
            h.write_fleet({on: {"weight": turn, "pools": offer}, off: {"weight": 0}})
            await eventually(lambda on=on, turn=turn: h.source.fleet.clusters[on].weight == turn)
            before = h.created()
            jobs += h.queue(5, seconds=2)
            await eventually(lambda jobs=jobs: all(job.runner for job in jobs))
            assert (h.created() - before).keys() <= {on}
        await h.succeed(jobs)

        scale_set = github.world.scale_set_named("cpu")
        assert scale_set.sessions_opened == 1
        assert github.calls["close_session", 204] == 0
        await eventually(lambda: scale_set.capacity == 19)
        assert {h.home(job) for job in jobs} == {"a", "b"}


@pytest.mark.parametrize("chosen", ["cpu", "gpu"])
async def test_report_18_labels_that_fit_two_pools_are_counted_once(harness, github, chosen):
    labels = ["self-hosted", "Linux"]
    pools = {"cpu": {"labels": labels}, "gpu": {"labels": labels, "resources": {GPU: 1}}}
    for name in sorted(pools, key=lambda name: name != chosen):
        github.world.create_scale_set(name, 1, [name, *labels])
    async with harness(pools=pools, boot=1, timings=replace(FAST, routing=0.7)) as h:
        await h.succeed([h.world.queue_job(labels, 0.1) for _ in range(3)])
        stray = h.world.queue_job(["self-hosted", "Linx"], 0.1)

        assert "'Linux' instead of 'Linx'" in (await h.explain(stray, "unserved_labels"))["fix"]
        assert await h.warning("no pool serves runs-on: [Linx, self-hosted]")
        await asyncio.sleep(FAST.recent)
        assert Counter(runner["pool"] for runner in await h.runners()) == {chosen: 3}
