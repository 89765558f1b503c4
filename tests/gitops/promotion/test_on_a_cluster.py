"""Kargo's objects and promoted images, on a real API server."""

import pytest

from autoscaler.arc.objects import ephemeral_runner, read_template
from autoscaler.fleet.names import runner_prefix
from autoscaler.gitops.promotion import kargo_part
from autoscaler.manifests import to_yaml
from tests.gitops.promotion.rig import DIGEST, FOLLOWING, built, of_kind, promote, render, staged
from tests.manifests.policy.rig import GATEWAY, Site, pod_of
from tests.support.control_plane import fresh_namespace
from tests.support.programs import SHARED, wait_for

pytestmark = pytest.mark.heavy


def test_kargos_objects_pass_strict_validation_and_come_back_as_they_were_sent(plane):
    if not (crds := SHARED / "data/crds/kargo").is_dir():
        pytest.skip("Kargo's CRDs are not beside the checkout")
    plane.kubectl("apply", "--server-side", "-f", crds)
    wait_for(plane.crds_are_established)
    by_digest = FOLLOWING | {"image_policy": {"digest_of": "latest"}}
    project = fresh_namespace()
    pools = {"Linux_x.1": FOLLOWING, "2404": by_digest, "x" * 100: FOLLOWING}
    fleet = staged(pools, promotion={"project": project})

    plane.apply(manifests := kargo_part(fleet).manifests)

    for item in (m for m in manifests if "spec" in m):
        path = f"namespaces/{project}/{item['kind'].lower()}s/{item['metadata']['name']}"
        assert plane.call("GET", f"/apis/{item['apiVersion']}/{path}")["spec"] == item["spec"]
    [stage, *_] = of_kind(fleet, "Stage")
    stage["spec"]["requestedFreight"][0]["sources"]["stage"] = "misspelt"
    said = plane.kubectl("apply", "--validate=strict", "-f-", stdin=to_yaml([stage]), check=False)
    assert "unknown field" in said


def test_the_admission_policy_admits_a_promoted_image_even_of_latest(plane, tmp_path):
    following = FOLLOWING | {"image_policy": {"digest_of": "latest"}, "container_mode": "dind"}
    site = Site(plane, {"cpu": following})
    fleet = staged({"cpu": following}, {site.name: {"namespace": site.name, "stage": "canary"}})
    render(fleet, tmp_path)
    promote(fleet, tmp_path, tag="latest")
    [template] = built(fleet, tmp_path, site.name).values()
    name = runner_prefix("cpu", site.name) + "00000000"
    runner = ephemeral_runner(name, read_template(template), 1, GATEWAY)
    [container] = runner["spec"]["spec"]["containers"]

    plane.apply([template])
    assert container["image"].endswith(f":latest@{DIGEST}")
    assert [site.create("cpu", item) for item in (runner, pod_of(runner))] == [None, None]
    container["image"] = container["image"].partition("@")[0]
    assert site.create("cpu", runner) == "images"
