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
