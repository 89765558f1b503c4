"""Jobs that run in the runner's own container."""


async def test_jobs_run_to_their_end_in_containers_of_the_pools_size(installed):
    seen = []

    async def passing(runner):
        step = await runner.run("id -un; cat /sys/fs/cgroup/memory/memory.limit_in_bytes")
        seen.extend([*step.output.split(), site.pods[runner.name]["status"]["qosClass"]])
        return step.code == 0

    async def failing(runner):
        return (await runner.run("exit 3")).code == 0

    async with installed() as site:
        jobs = site.queue(passing), site.queue(failing)
        passed, failed = [await site.outcome(job) for job in jobs]

    assert seen == ["runner", str(64 * 2**20), "Guaranteed"]
    assert (passed["result"], failed["result"]) == ("success", "failure")
    for told in (passed, failed):
        assert (told["reason"], told["fix"]) == ("ran", None)
        assert told["summary"] == "It ran on lab, at no cost."


async def test_a_job_whose_image_cannot_be_pulled_waits_and_is_told_why(installed):
    async def backing_off():
        told = await site.serve.get(f"jobs/{job.id}/explanation")
        return told and [c for c in told["clusters"] if c["reason"] == "backing_off"]

    # Nothing listens on that port of the node.
    pool = {"image": "127.0.0.1:5999/runner:1"}
    async with installed(pool, scheduling={"unschedulable_timeout": "10s"}) as site:
        job = site.queue_held()
        await site.until(backing_off)
        told = await site.explain(job)
        await site.until(lambda: not site.leftovers())
        runners = (await site.serve.get("runners"))["runners"]

    (verdict,) = told["clusters"]
    assert (told["state"], told["result"], verdict["reason"]) == ("queued", None, "backing_off")
    assert "127.0.0.1:5999/runner:1" in verdict["detail"]
    assert "pools.linux.image" in verdict["fix"]
    assert {runner["retired_because"] for runner in runners} == {"image_pull"}
