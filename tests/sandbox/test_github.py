"""The quirks that no test of the service switches on, because the service avoids them."""

import asyncio
import time

import httpx
import jwt
import pytest

from autoscaler.sandbox.github.state import ApiError
from tests.support.programs import eventually


@pytest.fixture
def scale_set(github):
    scale_set = github.world.create_scale_set("cpu", 1, ["cpu"])
    github.world.advertise(scale_set, 5)
    return scale_set


async def killed_runner(github, scale_set):
    runner, config = github.world.register(scale_set, "doomed")
    task = asyncio.create_task(github.world.work(config))
    await eventually(lambda: runner.connected)
    task.cancel()
    await eventually(lambda: runner.died_at)
    return runner


@pytest.mark.parametrize("sticky", [False, True])
async def test_both_recoveries_from_zero_capacity(github, scale_set, sticky):
    github.quirks.stalls_after_zero_capacity = sticky
    github.world.advertise(scale_set, 0)
    for _ in range(3):
        github.world.queue_job(["cpu"], 1)
    assert not scale_set.assigned

    github.world.advertise(scale_set, 2)
    assert len(scale_set.assigned) == (0 if sticky else 2)

    github.world.queue_job(["cpu"], 1)
    assert len(scale_set.assigned) == 2


async def test_an_untaken_assignment_is_requeued_three_times(github, scale_set):
    github.quirks.assignment_seconds = 0
    job = github.world.queue_job(["cpu"], 1)

    await eventually(lambda: job.requeues == 3)

    assert [item.get("result") for item in scale_set.items] == [None, "canceled"] * 3 + [None]
    assert job.status == "queued"


async def test_a_killed_runners_job_fails_only_once_github_misses_it(github, scale_set):
    job = github.world.queue_job(["cpu"], 60)
    await killed_runner(github, scale_set)
    assert job.status == "in_progress"

    github.quirks.dead_runner_seconds = 0
    assert await eventually(lambda: job.conclusion) == "failure"


async def test_a_job_handed_to_a_dead_runner_waits_for_the_pickup_time(github, scale_set):
    github.quirks.pickup_seconds = 0.5
    await killed_runner(github, scale_set)
    job = github.world.queue_job(["cpu"], 0)

    await github.world.work(github.world.register(scale_set, "alive")[1])

    assert job.started_at - job.created_at >= 0.5


async def test_what_is_left_alone_expires(github, scale_set):
    quirks, world = github.quirks, github.world
    job = world.queue_job(["cpu"], 1)
    world.register(scale_set, "offline")

    quirks.queued_job_seconds = quirks.offline_runner_seconds = 0
    await eventually(lambda: not world.runners)
    assert job.conclusion == "cancelled"
    quirks.unconnected_scale_set_seconds = 0
    await eventually(lambda: not world.scale_sets)


async def test_a_redelivery_keeps_its_guid(github):
    github.world.queue_job(["cpu"], 1)
    await eventually(lambda: github.hook.log)
    app = github.tokens.app
    token = jwt.encode({"iss": app.app_id, "exp": time.time() + 60}, app.private_key, "RS256")
    api = httpx.URL(github.url).copy_with(path="/app/hook/")

    async with httpx.AsyncClient(
        base_url=api, headers={"Authorization": f"Bearer {token}"}
    ) as http:
        assert (await http.post("deliveries/1/attempts")).status_code == 202
        await eventually(lambda: len(github.hook.log) == 2)
        newest = await http.get("deliveries", params={"per_page": 1})
        oldest = await http.get(newest.links["next"]["url"])

    (again,), (first,) = newest.json(), oldest.json()
    assert (again["guid"], again["redelivery"], first["redelivery"]) == (first["guid"], True, False)


async def test_a_runner_that_cannot_connect_is_registered_but_not_idle(github, scale_set):
    world = github.world
    world.can_connect = lambda runner: False
    job = world.queue_job(["cpu"], 0)
    runner = asyncio.create_task(world.work(world.register(scale_set, "offline")[1]))
    await asyncio.sleep(3 * world.clock_seconds)

    totals = world.statistics(scale_set)
    assert (totals["totalRegisteredRunners"], totals["totalIdleRunners"]) == (1, 0)
    assert (job.status, runner.done()) == ("queued", False)

    world.can_connect = lambda runner: True
    await runner
    assert job.conclusion == "success"


@pytest.mark.parametrize("named", [None, "spent"])
async def test_the_runner_of_a_job_cancelled_before_pickup_exits(github, scale_set, named):
    github.quirks.names_runner_of_cancelled_job = bool(named)
    job = github.world.queue_job(["cpu"], 3600, cancelled_before_pickup=True)

    await github.world.work(github.world.register(scale_set, "spent")[1])

    assert (job.conclusion, job.started_at, github.world.runners) == ("cancelled", None, {})
    told = [(item["messageType"], item.get("runnerName")) for item in scale_set.items]
    assert told == [("JobAssigned", None), ("JobCompleted", named)]


async def test_an_early_job_completed_leaves_the_runner_busy(github, scale_set):
    github.quirks.early_job_completed = True
    job = github.world.queue_job(["cpu"], 3600)
    runner = await killed_runner(github, scale_set)

    assert (scale_set.items[-1]["messageType"], job.status) == ("JobCompleted", "in_progress")
    with pytest.raises(ApiError, match="still running"):
        github.world.remove(runner)


async def test_a_job_bound_to_a_dead_runner_goes_to_no_other(github, scale_set):
    github.quirks.binds_jobs_to_dead_runners = True
    await killed_runner(github, scale_set)
    bound, later = (github.world.queue_job(["cpu"], 0) for _ in range(2))

    await github.world.work(github.world.register(scale_set, "alive")[1])

    assert (bound.status, later.status) == ("queued", "completed")
    assert github.world.statistics(scale_set)["totalAssignedJobs"] == 1
