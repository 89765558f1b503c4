"""The Kubernetes modes, in which the container hooks give a job a pod of its own."""

import pytest

from autoscaler.manifests.manifest import manifest
from tests.node.hooks import hooks_of
from tests.node.images import PAUSE_IMAGE
from tests.node.installation import SMALL, with_job_pod

MODES = ["kubernetes", "kubernetes-novolume"]
DEVICE = "example.com/device"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("security", "user"), [("baseline", "0"), ("restricted", "1001")])
async def test_a_jobs_pod_is_guaranteed_and_goes_with_its_runner(installed, mode, security, user):
    async with installed(with_job_pod(mode, pod_security=security)) as site:
        job = await site.start_job()
        hooks = hooks_of(site, job.connection)
        assert (await hooks.prepare()).code == 0
        step = await hooks.run("touch /__w/built; echo user=$(id -u).")
        pod = await hooks.pod()
        assert (await hooks.clean_up()).code == 0
        job.finish(True)
        told = await site.outcome(job)

    assert step.code == 0
    assert f"user={user}." in step.output
    assert pod["status"]["qosClass"] == "Guaranteed"
    assert (told["result"], told["reason"], told["fix"]) == ("success", "ran", None)


@pytest.mark.parametrize("mode", MODES)
async def test_a_service_runs_with_a_port_but_not_with_a_host_port(installed, mode):
    async with installed(with_job_pod(mode)) as site:
        with_host_port = await site.start_job()
        refused = await hooks_of(site, with_host_port.connection).prepare(["5432:5432"])
        with_host_port.finish(refused.code == 0)
        failed = await site.outcome(with_host_port)

        job = await site.start_job()
        hooks = hooks_of(site, job.connection)
        assert (await hooks.prepare(service_ports=["5432"])).code == 0
        await site.until(lambda: site.pods[hooks.pod_name]["status"]["phase"] == "Running")
        pod = await hooks.pod()
        await hooks.clean_up()
        job.finish(True)
        told = await site.outcome(job)

    assert "hostPort" in refused.output
    assert failed["result"] == "failure"
    assert "write 5432, not 5432:5432" in failed["fix"]
    assert [status["ready"] for status in pod["status"]["containerStatuses"]] == [True, True]
    assert told["result"] == "success"


async def test_a_placeholder_gives_way_to_its_job_and_no_job_starts_without_one(installed, cluster):
    cluster.advertise(DEVICE, 1)
    pool = with_job_pod(resources=SMALL | {DEVICE: 1}, reserve=True, min_idle=1, max_runners=1)
    container = {"name": "other", "image": PAUSE_IMAGE, "resources": {"limits": {DEVICE: 1}}}
    other = manifest("v1", "Pod", "other-tenant", "default") | {"spec": {"containers": [container]}}

    async with installed(pool) as site:
        # Another tenant's pod preempts the placeholder of an idle runner, which is then retired.
        (idle,) = await site.until(lambda: set(site.broker.connected))
        cluster.apply([other])
        try:
            await site.until(lambda: not site.github.world.runner_named(idle))
            job = site.queue_held()
            await site.until(lambda: site.events("FailedScheduling") - {f"{idle}-hold"})
            waiting = await site.explain(job)
            assert job.runner is None
        finally:
            await site.kubectl("delete", "pod", "other-tenant", "--namespace=default")

        await site.until(lambda: job.connection)
        hooks = hooks_of(site, job.connection)
        assert (await hooks.prepare()).code == 0
        await hooks.clean_up()
        job.finish(True)
        told = await site.outcome(job)
        preempted = site.events("Preempted")
        runners = {r["name"]: r for r in (await site.serve.get("runners"))["runners"]}

    assert preempted >= {f"{idle}-hold", f"{job.runner.name}-hold"}
    assert runners[idle]["retired_because"] == "reservation_lost"
    assert (waiting["result"], waiting["reason"]) == (None, "runner_starting")
    assert f"Insufficient {DEVICE}" in waiting["summary"]
    assert (told["result"], told["reason"], told["fix"]) == ("success", "ran", None)
