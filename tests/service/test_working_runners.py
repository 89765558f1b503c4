"""The whole service, where runners run and do not work, or work and seem to be done."""

from dataclasses import replace

from autoscaler.model.nodes import Node
from autoscaler.model.terminations import Termination, TerminationReason
from tests.support.harness import FAST
from tests.support.programs import eventually

FREE_AND_PAID = {
    "clusters": {"free": {}, "paid": {"account": "cash"}},
    "accounts": {"cash": {"cash_limit_per_month": "unlimited"}},
    "scheduling": {"strategy": "proportional"},
}


async def test_jobs_leave_a_cluster_whose_pods_cannot_reach_github_and_status_says_why(harness):
    async with harness(**FREE_AND_PAID, timings=replace(FAST, silence=1.5)) as h:
        h.clusters["free"].runners_offline = True

        await h.succeed(jobs := h.queue(6))

        assert {h.home(job) for job in jobs} == {"paid"}
        assert "never saw the runner connect" in await h.warning("cluster free")
        await h.settle()


async def test_explain_says_that_the_only_clusters_runners_do_not_connect(harness):
    async with harness(timings=replace(FAST, silence=1, backoff=60)) as h:
        h.clusters["a"].runners_offline = True
        job, *_ = h.queue(3)

        report = await h.explain(job, "no_cluster")

        assert "never saw the runner connect" in report["summary"]
        assert "can reach GitHub" in report["fix"]


async def test_jobs_that_are_cancelled_before_pickup_send_no_others_to_a_paid_cluster(harness):
    async with harness(**FREE_AND_PAID) as h:
        h.queue(5, cancelled_before_pickup=True)
        await h.runners_become(5, retired_because="job_cancelled")

        await h.succeed(h.queue(20))

        assert h.created().keys() == {"free"}


async def test_a_job_that_github_calls_complete_too_soon_runs_to_its_end(harness, github):
    github.quirks.early_job_completed = True
    async with harness(timings=replace(FAST, lingering=0.2)) as h:
        h.clusters["a"].arc_deletes_busy_pods = True
        [job] = h.queue(seconds=3)
        await h.runners_become(1, state="finished")

        await h.succeed([job])
        await h.settle()


async def test_a_full_quota_is_not_taken_for_a_dead_arc_that_tells_of_registrations_late(harness):
    waits = {"registration_timeout": 5, "unschedulable_timeout": 7}
    async with harness(scheduling=waits) as h:
        h.clusters["a"].arc_tells_registration_late = h.clusters["a"].over_quota = True
        h.queue()

        assert "no_pod" in await h.warning("cluster a last failed")


async def test_a_drain_takes_a_nodes_idle_runners_and_leaves_its_busy_one(harness):
    async with harness(pools={"cpu": {"min_idle": 1}}) as h:
        cluster = h.clusters["a"]
        cluster.set_node(Node("old"))
        await h.succeed(h.queue())  # on the runner that came before the node
        [job] = h.queue(seconds=5)
        await h.runners_become(1, state="busy", node="old")
        await h.runners_become(1, state="idle", node="old")

        cluster.set_node(Node("new"))
        cluster.set_node(Node("old", unschedulable=True))

        await h.runners_become(1, retired_because="node_drained")
        await h.runners_become(1, state="idle", node="new")
        await h.succeed([job])


async def test_explain_names_the_key_to_raise_for_a_runner_that_ran_out_of_memory(harness, github):
    github.quirks.dead_runner_seconds = 1
    async with harness() as h:
        [job] = h.queue(seconds=600)
        [runner] = await h.runners_become(1, state="busy")

        killed = Termination(TerminationReason.OUT_OF_MEMORY, container="runner")
        h.clusters["a"].terminate(runner["name"], killed)
        await eventually(lambda: job.conclusion)

        async def judged():
            report = await h.explain(job, "ran")
            return report if report["result"] else None

        report = await eventually(judged)
        assert (report["result"], report["runner"]["mishap"]) == ("failure", None)
        assert report["runner"]["termination"]["reason"] == "out_of_memory"
        assert "pools.cpu.resources.memory" in report["fix"]
