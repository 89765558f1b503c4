"""The kernel kills a process that goes over its container's memory limit."""

from autoscaler.manifests.manifest import manifest
from tests.node.hooks import hooks_of
from tests.node.installation import with_job_pod

TOO_MUCH = 2**30
HUNGRY_STEP = f"head -c {TOO_MUCH} /dev/zero | tail -c {TOO_MUCH} >/dev/null"


def assert_out_of_memory(told, key):
    assert told["result"] == "failure"
    assert "out of memory" in told["summary"]
    assert told["fix"].startswith(f"Raise pools.linux.{key}.memory,")
    assert told["quarantine"] is None


async def test_a_step_or_runner_that_is_out_of_memory_is_the_jobs_own_failure(installed):
    async with installed() as site:
        in_step, in_runner = await site.start_job(), await site.start_job()
        assert (await in_step.connection.run(HUNGRY_STEP)).code == 137
        in_step.finish(False)
        in_runner.connection.allocate(TOO_MUCH)
        outcomes = [await site.outcome(job) for job in (in_step, in_runner)]

    for told in outcomes:
        assert_out_of_memory(told, "resources")


async def test_a_runner_that_is_out_of_memory_leaves_no_job_pod_or_secret(installed):
    async with installed(with_job_pod()) as site:
        site.github.quirks.dead_runner_seconds = 3600  # GitHub is slow to miss a runner
        job = await site.start_job()
        hooks, labels = hooks_of(site, job.connection), {"runner-pod": job.runner.name}
        assert (await hooks.prepare()).code == 0
        site.cluster.apply([manifest("v1", "Secret", "registry", site.namespace, labels=labels)])
        await hooks.pod()

        job.connection.allocate(TOO_MUCH)
        await site.until(lambda: hooks.pod_name not in site.pods)
        assert job.conclusion is None
        site.github.quirks.dead_runner_seconds = 0
        told = await site.outcome(job)

    assert_out_of_memory(told, "runner_resources")


async def test_a_step_that_is_out_of_memory_in_the_jobs_pod_names_the_pools_resources(installed):
    async with installed(with_job_pod()) as site:
        job = await site.start_job()
        hooks = hooks_of(site, job.connection)
        assert (await hooks.prepare()).code == 0
        assert (await hooks.run(HUNGRY_STEP)).code != 0
        # With cgroup v2 the kernel now kills the whole container. With this node's v1 it does not,
        # and Kubernetes reports nothing of a container that is still running.
        (status,) = (await hooks.pod())["status"]["containerStatuses"]
        container = status["containerID"].removeprefix("containerd://")
        site.cluster.run_on_node("ctr", "--namespace=k8s.io", "task", "kill", "-s", "9", container)
        await site.until(lambda: site.pods[hooks.pod_name]["status"]["phase"] == "Failed")
        await hooks.clean_up()
        job.finish(False)
        told = await site.outcome(job)

    assert_out_of_memory(told, "resources")
