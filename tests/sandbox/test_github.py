"""The quirks that no test of the service switches on, because the service avoids them."""

import asyncio
import time

import httpx
import jwt
import pytest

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
