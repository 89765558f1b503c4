"""Pools follow the runner's releases: the real service and Valkey, a simulated GitHub."""

from dataclasses import replace

from autoscaler.diagnostics.doctor import run_checks
from autoscaler.fleet.schema import DEFAULT_RUNNER_IMAGE
from autoscaler.fleet.schema.pools import RUNNER_REPOSITORY
from autoscaler.model.clusters import Phase
from autoscaler.service.config.settings import Environment
from tests.support.fleets import make_fleet
from tests.support.harness import FAST
from tests.support.programs import eventually

EAGER = replace(FAST, release_check=0.3)
FIRST, SECOND = f"{RUNNER_REPOSITORY}:2.900.0", f"{RUNNER_REPOSITORY}:2.901.0"


async def template(h, cluster="a"):
    return (await h.entry("clusters", cluster))["pools"][0]["template"]


async def reaches(h, image, cluster="a"):
    async def there():
        return (await template(h, cluster))["image"] == image

    await eventually(there)


async def work_until(h, condition):
    async def met():
        await h.succeed(h.queue(2))
        return await condition()

    await eventually(met)


async def test_a_new_installation_starts_on_the_newest_release_and_follows_the_next(
    harness, github
):
    github.rest.release_runner("2.900.0", days_ago=40)
    github.rest.release_runner("2.999.0", prerelease=True)
    async with harness(timings=EAGER, pools={"cpu": {"min_idle": 1}}) as h:
        stamped = h.clusters["a"].stamped
        await h.succeed(h.queue(2))
        assert set(stamped) == {FIRST}

        github.rest.release_runner("2.901.0")

        async def proven():
            found = await template(h)
            return found["image"] == SECOND and found["evidence"]["started"]

        await work_until(h, proven)
        stamped.clear()
        await h.succeed(h.queue(3))
        status = await h.status()

    assert set(stamped) == {SECOND}
    assert (status["runner_release"]["version"], status["warnings"]) == ("2.901.0", [])


async def test_the_last_known_release_serves_a_new_leader_that_cannot_look_it_up(harness, github):
    github.rest.release_runner("2.900.0")
    async with harness(timings=EAGER) as h:
        await reaches(h, FIRST)
        await h.stop()
        github.rest.releases.clear()
        await h.start()
        await h.succeed(h.queue())

        assert set(h.clusters["a"].stamped) == {FIRST}
        report = (await h.status())["runner_release"]
        assert (report["version"], "404" in report["problem"]) == ("2.900.0", True)


async def test_where_no_release_was_ever_known_the_rendered_image_serves(harness, github):
    github.rest.releases.clear()
    async with harness() as h:
        await h.succeed(h.queue())

        assert set(h.clusters["a"].stamped) == {DEFAULT_RUNNER_IMAGE}


async def test_a_release_that_fails_is_left_for_the_one_before_and_tried_again(harness, github):
    github.rest.release_runner("2.900.0", days_ago=40)
    github.rest.release_runner("2.901.0")
    async with harness(timings=EAGER) as h:
        cluster = h.clusters["a"]
        cluster.image_fates[SECOND] = Phase.OUTDATED
        await h.succeed(h.queue(3))
        assert "tried again every hour" in await h.warning(f"the last good one ({FIRST})")

        cluster.image_fates.clear()

        async def restored():
            return (await template(h))["image_in_use"] == SECOND

        await work_until(h, restored)


async def test_a_release_reaches_production_once_the_canary_has_run_jobs_on_it(harness, github):
    clusters = {
        "canary": {"stage": "canary", "account": "x", "pools": {"cpu": {"price_per_hour": 1}}},
        "a": {},
    }
    sections = {
        "accounts": {"x": {"cash_limit_per_month": "unlimited"}},
        "gitops": {"promotion": {"min_jobs": 3}},
    }
    async with harness(clusters, timings=EAGER, **sections) as h:
        github.rest.release_runner("2.900.0")
        await reaches(h, FIRST, "canary")
        assert (await template(h))["image"] == DEFAULT_RUNNER_IMAGE

        async def promoted():
            return (await template(h))["image"] == FIRST

        await work_until(h, promoted)

        assert list(h.clusters["canary"].stamped) == [FIRST] * 3


async def test_a_pinned_image_stays_and_is_warned_of(harness, github):
    github.rest.release_runner("2.900.0", days_ago=20.5)
    github.rest.release_runner("2.901.0")
    async with harness(pools={"cpu": {"image": DEFAULT_RUNNER_IMAGE}}) as h:
        await h.succeed(h.queue())
        warning = await h.warning(f"the runner in {DEFAULT_RUNNER_IMAGE} within 10 days")
        async with h.service.session.get(f"{h.admin.url}/metrics") as response:
            lines = (await response.text()).splitlines()

        assert set(h.clusters["a"].stamped) == {DEFAULT_RUNNER_IMAGE}
    assert "Set pools.cpu.image to one with 2.901.0" in warning
    [sample] = [
        line for line in lines if line.startswith("autoscaler_pool_runner_time_left_seconds{")
    ]
    assert round(float(sample.split()[-1]) / 86400, 1) == 9.5


async def image_checks(github, pools):
    fleet = make_fleet(pools=pools, github={"url": github.url}).model_copy(update={"clusters": {}})
    environment = Environment({"AUTOSCALER_GITHUB_TOKEN": github.tokens.personal.token})
    checks = await run_checks(fleet, environment, lambda name: [], lambda done, total: None)
    return [f"{c.result}: {c.detail} | {c.fix}" for c in checks if c.name == "runner image"]


async def test_doctor_tells_how_long_each_pinned_image_has(github):
    github.rest.release_runner("2.900.0", days_ago=45)
    github.rest.release_runner("2.901.0", days_ago=3.5)
    images = ["a.example/r:2.899.0-cuda", "b.example/r:v2.900.0", "c.example/r:1", SECOND]
    pools = {f"p{n}": {"image": image} for n, image in enumerate(images)} | {"cpu": {}}

    follows, over, ageing, unknown, current = await image_checks(github, pools)

    assert follows.startswith("ok: pools that name no image follow the newest release, 2.901.0")
    assert over.startswith(
        f"warning: the 30 days for which GitHub accepts the runner in {images[0]}"
    )
    assert "within 27 days | Move to 2.901.0" in ageing
    assert unknown.startswith("warning: c.example/r:1 does not say which runner it holds")
    assert current.startswith(f"ok: {SECOND} is current")


async def test_doctor_says_when_releases_cannot_be_looked_up(github):
    github.rest.releases.clear()

    [check] = await image_checks(github, {"cpu": {}})

    assert check.startswith("warning: looking up the runner's releases: GitHub answered 404")
    assert "stay on the last release that the service knew" in check


async def test_a_probe_uses_the_release_that_runners_use(harness, github):
    github.rest.release_runner("2.900.0")
    async with harness() as h:
        await reaches(h, FIRST)

        await h.service.service.leader.actuator.probe("a", "ci-runners", "cpu", "n", 1)

        assert h.clusters["a"].probe_image == FIRST
