"""ARC's own controller under the guards. Opt in as docs/development/testing.md shows."""

import json

import pytest

from autoscaler.fleet import load_fleet
from autoscaler.manifests.guards import guard_manifests
from tests.end_to_end.test_real_arc import controller_log, nothing_is_left, serve  # noqa: F401
from tests.manifests.guards.evaluator import Party, permits
from tests.support.programs import eventually
from tests.support.stand_ins import stand_ins

pytestmark = pytest.mark.heavy

POOLS = {"plain": {}, "job pods": {"container_mode": "kubernetes-novolume", "reserve": True}}


@pytest.mark.parametrize("serve", POOLS.values(), ids=POOLS, indirect=True)
async def test_a_backlog_passes_through_a_full_cluster_and_no_pod_is_refused(
    controller_log,  # noqa: F811
    plane,
    serve,  # noqa: F811
    github,
):
    data = json.loads(serve.fleet.read_text())
    pool, cluster = data["pools"]["linux.2xlarge"], data["clusters"]["a"]
    # Its neighbour puts memory in the quota, which the pool under test does not request.
    data["pools"]["neighbour"] = pool | {"resources": {"cpu": 8, "memory": "1Gi"}}
    cluster |= {"capacity": {"cpu": 26}, "offers": [{}]}
    serve.fleet.write_text(json.dumps(data))
    fleet = load_fleet(serve.fleet)
    guards = guard_manifests(fleet, "a")
    plane.install(fleet, "a")
    plane.apply(guards)
    quota = f"/api/v1/namespaces/{serve.namespace}/resourcequotas/runners"
    await eventually(
        lambda: "requests.memory" in plane.call("GET", quota)["status"].get("used", {})
    )

    async with (
        stand_ins(plane, serve.namespace, github.world.work, arc=False) as pods,
        serve.running(),
    ):
        jobs = [github.world.queue_job(["linux.2xlarge"], seconds=2) for _ in range(9)]
        runner = await eventually(lambda: jobs[0].runner)
        pod = plane.call("GET", f"/api/v1/namespaces/{serve.namespace}/pods/{runner.name}")
        await eventually(lambda: all(job.conclusion for job in jobs))
        await nothing_is_left(plane, serve, github, pods)

    assert {job.conclusion for job in jobs} == {"success"}
    assert "quota" not in controller_log.read_text()
    as_labelled = Party("10.1.0.5", serve.namespace, pod["metadata"]["labels"])
    assert permits(guards, as_labelled, Party("10.96.0.1"), 443) == ("container_mode" in pool)
