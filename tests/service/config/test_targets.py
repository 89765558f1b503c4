from autoscaler.sandbox.github import Quirks, simulated_github


async def test_two_organisations_share_one_ledger_and_one_capacity(harness, github):
    pools = {
        "cpu": {"runner_group": "release"},
        "labs": {"github_target": "labs", "scale_set_name": "cpu"},
    }
    cluster = {"a": {"account": "x", "capacity": {"cpu": 16}}}
    accounts = {"x": {"cash_limit_per_month": 100}}
    async with simulated_github(Quirks(poll_seconds=0.5), "labs", 10**6) as labs:
        targets = {"targets": {"labs": {"url": labs.url}}}
        async with harness(
            cluster, pools, accounts=accounts, github=targets, others={"labs": labs}
        ) as h:
            ours, theirs = (
                h.queue(3, seconds=0.5),
                [labs.world.queue_job(["cpu"], 0.5) for _ in "abc"],
            )
            await h.succeed(ours + theirs)
            await h.settle()
            assert (await h.explain(theirs[0], "ran"))["pool"] == "labs"
            assert len(h.clusters["a"].tokens) == 2

            labs.quirks.outage_status, labs.quirks.retry_after_seconds = 429, 600
            await h.warning("pool labs is not listening")
            await h.succeed(h.queue())
            charges = (await h.store.records.load()).charges

    jobs = ours + theirs
    assert (
        max(sum(j.started_at <= job.started_at < j.completed_at for j in jobs) for job in jobs) == 2
    )
    assert {(meter.account, meter.pool) for meter in charges} == {("x", "cpu"), ("x", "labs")}
    assert [(s.name, s.group_id) for s in github.world.scale_sets.values()] == [("cpu", 2)]
    assert (
        github.world.scale_sets.keys() == labs.world.scale_sets.keys()
    )  # ids alike, and kept apart
    assert not labs.world.runners
