import pytest

from autoscaler.model.clusters import Phase
from tests.support.programs import eventually

OLD, NEW = "runner:1", "runner:2"
STAGED = {
    "clusters": {"canary": {"stage": "canary"}},
    "gitops": {"promotion": {"min_jobs": 3}},
}


async def verification(h, image=NEW, stage="canary"):
    return await h.service.get(f"verification?pool=cpu&stage={stage}&image={image}")


async def verdict(h, expected, **question):
    async def given():
        answer = await verification(h, **question)
        return answer if answer["verdict"] == expected else None

    return await eventually(given)


async def has_verdict(h, expected):
    return (await verification(h))["verdict"] == expected


async def work_until(h, condition):
    async def met():
        await h.succeed(h.queue(3))
        return await condition()

    await eventually(met)


async def deliver(h, image, name="canary"):
    """As Argo CD would."""

    async def seen():
        [offer] = (await h.entry("clusters", name))["pools"]
        return offer["template"]["image"] == image

    h.clusters[name].images["cpu"] = image
    await eventually(seen)


async def working(h, image, name="canary"):
    await deliver(h, image, name)
    await h.succeed(h.queue())
    await h.settle()
    h.clusters[name].stamped.clear()
    return h.clusters[name]


async def test_an_image_passes_once_it_has_arrived_and_enough_jobs_have_ended_on_it(harness):
    async with harness(**STAGED) as h:
        await working(h, OLD)
        assert (await verification(h))["reason"] == "it has not reached canary"
        await working(h, NEW)
        assert (await verification(h))["verdict"] == "pending"
        await h.succeed(h.queue(2))

        answer = await verdict(h, "passed")

    assert (answer["jobs"], answer["baseline"]["jobs"]) == (3, 1)


@pytest.mark.parametrize("fate", [Phase.FAILED, Phase.OUTDATED])
async def test_a_bad_image_is_left_for_the_last_good_one_under_any_leader(harness, fate):
    async with harness(**STAGED) as h:
        cluster = await working(h, OLD)
        cluster.image_fates[NEW] = fate
        await deliver(h, NEW)
        await work_until(h, lambda: has_verdict(h, "failed"))

        assert fate in (await verification(h))["reason"]
        assert f"the last good one ({OLD})" in await h.warning("has drifted")
        await h.restart()
        cluster.stamped.clear()
        await h.succeed(h.queue(2))
        assert set(cluster.stamped) == {OLD}

        cluster.image_fates.clear()
        assert await h.post("pools/cpu/retry") == (200, {"pool": "cpu", "clusters": ["canary"]})
        await h.settle()
        await h.succeed(h.queue(3))
        await verdict(h, "passed")
        assert not (await h.status())["warnings"]


async def test_an_image_whose_first_runner_is_refused_by_mistake_still_passes(harness):
    async with harness(**STAGED) as h:
        cluster = await working(h, OLD)
        cluster.image_fates[NEW] = Phase.OUTDATED
        await deliver(h, NEW)
        jobs = h.queue()
        await h.warning("has drifted")
        cluster.image_fates.clear()
        await h.succeed(jobs)
        assert "has refused its runner once" in (await verdict(h, "pending"))["reason"]

        await work_until(h, lambda: has_verdict(h, "passed"))

        assert not (await h.status())["warnings"]


async def test_a_template_that_the_cluster_refuses_costs_no_runner(harness):
    async with harness(**STAGED) as h:
        cluster = await working(h, OLD)
        cluster.templates["ci-runners", "cpu"] = "duplicate env name"
        await deliver(h, NEW)
        await h.succeed(h.queue())

        assert "duplicate env name" in (await verdict(h, "failed"))["reason"]
        assert list(cluster.stamped) == [OLD]


async def test_a_template_that_was_removed_is_not_gone_back_from(harness):
    async with harness(**STAGED) as h:
        cluster = await working(h, OLD)
        cluster.templates["ci-runners", "cpu"] = "duplicate env name"
        await deliver(h, NEW)
        cluster.templates.clear()
        [job] = h.queue()

        assert (await h.explain(job, "no_cluster"))["clusters"][0]["reason"] == "no_template"


def with_a_dear_canary(harness):
    clusters = {
        "canary": {"stage": "canary", "account": "x", "pools": {"cpu": {"price_per_hour": 1}}},
        "free": {},
    }
    pools = {"cpu": {"image_policy": {"semver": "^2"}}}
    accounts = {"x": {"cash_limit_per_month": "unlimited"}}
    return harness(clusters, pools, accounts=accounts, gitops=STAGED["gitops"])


async def test_a_dear_canary_gets_just_the_jobs_that_verify_it(harness):
    async with with_a_dear_canary(harness) as h:
        await h.post("clusters/free/cordon")
        canary = await working(h, OLD)
        await h.post("clusters/free/uncordon")
        await h.succeed(h.queue(4))
        assert not canary.stamped

        await deliver(h, NEW)
        for _ in range(5):
            await h.succeed(h.queue(4))
        await verdict(h, "passed")

    assert list(canary.stamped) == [NEW] * 3


async def test_so_does_one_that_has_never_been_given_a_job(harness):
    promoted = f"{NEW}@sha256:{'0' * 64}"
    async with with_a_dear_canary(harness) as h:
        await deliver(h, promoted)
        for _ in range(5):
            await h.succeed(h.queue(4))

        assert list(h.clusters["canary"].stamped) == [promoted] * 3
        await verdict(h, "passed", image=promoted)


async def test_a_stage_or_pool_that_is_not_there_is_named(harness):
    async with harness(**STAGED) as h:
        url = f"{h.service.admin.url}/api/v1/verification"
        for query, status, words in [
            ("pool=cpu&stage=canry&image=x", 404, "Did you mean 'canary'?"),
            ("pool=gpu&stage=canary&image=x", 404, "no pool is called 'gpu'"),
            ("pool=cpu&stage=canary", 400, "image"),
        ]:
            async with h.service.session.get(f"{url}?{query}") as response:
                assert (response.status, words in await response.text()) == (status, True)
