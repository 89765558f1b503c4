"""Templates are serialised as revisions, compared, and used again."""

import json

import pytest

from autoscaler.arc.objects import read_template
from autoscaler.arc.probe_pod import probe_pod
from autoscaler.arc.revisions import revision_of, template_in
from autoscaler.fleet.schema import DEFAULT_RUNNER_IMAGE
from autoscaler.manifests.templates import Templates
from autoscaler.model.releases import image_of
from tests.support.fleets import make_fleet

NEWER = image_of((2, 900, 0))


def rendered(**pool):
    manifest = Templates(make_fleet(pools={"cpu": pool}), "a", "cpu").pod_template()
    return revision_of(read_template(json.loads(json.dumps(manifest))), None)


@pytest.mark.parametrize("mode", [None, "dind", "kubernetes", "kubernetes-novolume"])
def test_a_release_is_stamped_wherever_render_would_write_it(mode):
    pool = {"container_mode": mode} if mode else {}

    stamped = rendered(**pool).with_image(NEWER)

    assert stamped == rendered(**pool, image=NEWER)
    assert (
        probe_pod("p", template_in(stamped.body), None, (), 1, 0)["spec"]["containers"][0]["image"]
        == NEWER
    )


def test_the_jobs_pod_follows_too_and_images_that_only_look_alike_do_not():
    others = [f"{DEFAULT_RUNNER_IMAGE}-cuda", f"mirror.example/{DEFAULT_RUNNER_IMAGE}"]

    size = {"requests": {"cpu": "1", "memory": "1Gi"}}

    def with_init_containers(first, **pool):
        containers = [
            {"name": f"c{n}", "image": i, "resources": size} for n, i in enumerate([first, *others])
        ]
        job_pod = {"spec": {"initContainers": containers}}
        return rendered(container_mode="kubernetes", job_pod=job_pod, **pool)

    stamped = with_init_containers(DEFAULT_RUNNER_IMAGE).with_image(NEWER)

    assert stamped == with_init_containers(NEWER, image=NEWER)
