"""ARC's own controller under the policy. Opt in as docs/development/testing.md shows."""

import pytest

from autoscaler.fleet import load_fleet
from tests.end_to_end.test_real_arc import controller_log, nothing_is_left, serve  # noqa: F401
from tests.manifests.policy.rig import enforce
from tests.support.programs import eventually
from tests.support.stand_ins import stand_ins

pytestmark = pytest.mark.heavy

MOUNT = {"spec": {"volumes": [{"name": "cache", "hostPath": {"path": "/var/cache"}}]}}
POOLS = {
    "dind": {"container_mode": "dind", "runner_pod": MOUNT, "allow": {"host_paths": "/var/cache"}},
    "job pods": {"container_mode": "kubernetes-novolume", "reserve": True},
}


@pytest.mark.parametrize("serve", POOLS.values(), ids=POOLS, indirect=True)
async def test_it_runs_jobs_and_cleans_up_under_a_policy_that_has_since_tightened(
    controller_log,  # noqa: F811
    plane,
    serve,  # noqa: F811
    github,
):
    fleet = load_fleet(serve.fleet)
    enforce(plane, fleet, "a")
    async with (
        stand_ins(plane, serve.namespace, github.world.work, arc=False) as cluster,
        serve.running(),
    ):
        jobs = [github.world.queue_job(["linux.2xlarge"], seconds=6) for _ in range(3)]
        await eventually(lambda: all(job.runner for job in jobs))
        enforce(plane, fleet.model_copy(update={"hub": None}), "a")  # it now refuses them all
        assert not any(job.conclusion for job in jobs)

        await eventually(lambda: all(job.conclusion for job in jobs))
        await nothing_is_left(plane, serve, github, cluster)

    assert {job.conclusion for job in jobs} == {"success"}
    assert "ValidatingAdmissionPolicy" not in controller_log.read_text()
