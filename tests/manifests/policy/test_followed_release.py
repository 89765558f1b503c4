"""On a real API server, the rendered policy admits a release that came out after it."""

import pytest

from autoscaler.arc.probe_pod import probe_pod
from autoscaler.arc.revisions import revision_of, template_in
from autoscaler.model.releases import image_of
from tests.manifests.policy.rig import Site, hook_pod

NEWER = image_of((2, 900, 0))
POOLS = {
    "plain": {},
    "dind": {"container_mode": "dind"},
    "shared": {"container_mode": "kubernetes"},
    "novolume": {"container_mode": "kubernetes-novolume"},
}


class FollowingSite(Site):
    def template(self, pool):
        return template_in(revision_of(super().template(pool), None).with_image(NEWER).body)


@pytest.fixture(scope="module")
def site(planes):
    return FollowingSite(planes.get(1)[0], POOLS)


@pytest.mark.parametrize("pool", POOLS)
def test_the_runner_its_pods_and_a_probe_are_admitted(site, pool):
    ours = site.plane.token_of("autoscaler-system", "autoscaler")
    probe = probe_pod("probe-0", site.template(pool), None, (), 60, 0)

    assert site.create(pool, site.runner(pool), ours) is None
    assert site.create(pool, probe, ours) is None
    pod, token = site.start_job(pool, "followed")

    assert pod["spec"]["containers"][0]["image"] == NEWER
    if site.fleet.pools[pool].has_job_pod:
        assert site.create(pool, hook_pod(pod), token) is None
