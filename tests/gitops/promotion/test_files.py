"""The Kustomize Components and image files under `promoted/`."""

import json

import pytest

from autoscaler.arc.objects import read_template
from autoscaler.arc.revisions import revision_of
from autoscaler.fleet.schema import Pool
from autoscaler.gitops.promotion import promotion_components, promotion_files, promotion_notes
from tests.gitops.promotion.rig import (
    DIGEST,
    FOLLOWING,
    NEW,
    OLD,
    REPOSITORY,
    built,
    drift,
    promote,
    render,
    staged,
    templates,
)

MODES = ["none", "dind", "kubernetes", "kubernetes-novolume"]
SEED = "promoted/cpu/canary/image.yaml"


def as_read(items):
    """The service carries the runner's image into the hook template."""
    return {name: item | {"template": read_template(item).pod} for name, item in items.items()}


def own_hook_image(image):
    env = [{"name": "ACTIONS_RUNNER_IMAGE", "value": image}]
    return {"runner_pod": {"spec": {"containers": [{"name": "runner", "env": env}]}}}


@pytest.mark.parametrize("mode", MODES)
def test_a_promotion_is_what_editing_that_one_pools_image_would_be(tmp_path, mode):
    sidecar = {"name": "runner-cache", "image": "cache:1", "resources": {"requests": {"cpu": 1}}}
    pool = FOLLOWING | {
        "container_mode": mode,
        "reserve": mode.startswith("kubernetes"),
        "runner_pod": {"spec": {"containers": [sidecar]}},
    }
    pools = {"Linux.x": pool, "cpu": pool, "cpu-2": pool, "still": pool | {"image_policy": None}}
    fleet = staged(pools)
    render(fleet, tmp_path)

    for name in ("Linux.x", "cpu"):
        promote(fleet, tmp_path, name)
        pools[name] = pool | {"image": NEW}

    canary = built(fleet, tmp_path, "first")
    assert as_read(canary) == as_read(templates(staged(pools), "first"))
    assert OLD not in json.dumps(read_template(canary["cpu"]).pod)
    assert built(fleet, tmp_path, "rest") == templates(fleet, "rest")
    before = templates(fleet, "first")["cpu"]
    old, new = (revision_of(read_template(t), None) for t in (before, canary["cpu"]))
    assert (new.image, new.shape) == (NEW, old.shape)


def test_an_image_that_the_operator_wrote_out_stays(tmp_path):
    pool = FOLLOWING | {"container_mode": "kubernetes-novolume"} | own_hook_image(OLD)
    fleet = staged({"cpu": pool})
    render(fleet, tmp_path)
    promote(fleet, tmp_path)

    edited = templates(staged({"cpu": pool | {"image": NEW}}), "first")
    assert as_read(built(fleet, tmp_path, "first")) == as_read(edited)
    assert promotion_notes(fleet) == []


def test_an_override_on_some_clusters_of_a_stage_is_kept_and_noted(tmp_path):
    clusters = {"first": {"stage": "canary"}, "odd": own_hook_image("hooks:1"), "rest": {}}
    fleet = staged({"cpu": FOLLOWING | {"container_mode": "kubernetes-novolume"}}, clusters)
    render(fleet, tmp_path)
    promote(fleet, tmp_path, stage="production")

    odd = json.dumps(built(fleet, tmp_path, "odd"))
    assert "hooks:1" in odd
    assert NEW in odd
    [note] = promotion_notes(fleet)
    assert "ACTIONS_RUNNER_IMAGE" in note


def test_a_cluster_takes_its_own_stage_of_the_pools_that_it_offers():
    clusters = {"first": {"stage": "canary", "pools": {"cpu": {}, "still": {}}}, "rest": {}}
    fleet = staged({"cpu": FOLLOWING, "gpu": FOLLOWING, "still": {}}, clusters)
    first, rest = (promotion_components(fleet, cluster) for cluster in clusters)

    assert first == ["promoted/cpu/canary"]
    assert rest == ["promoted/cpu/production", "promoted/gpu/production"]
    assert {path.rpartition("/")[0] for path in promotion_files(fleet)} == {*first, *rest}


@pytest.mark.parametrize("path", ["rendered", ".", "deploy/ci/"])
def test_a_promotion_is_no_drift_and_outlasts_a_render(tmp_path, path):
    fleet = staged(path=path)
    render(fleet, tmp_path)
    file = promote(fleet, tmp_path)

    assert not drift(fleet, tmp_path)
    assert not render(fleet, tmp_path)
    assert NEW in file.read_text()


@pytest.mark.parametrize(
    ("change", "image"),
    [
        ({"container_mode": "dind", "resources": {"cpu": 2}}, NEW),
        ({"image_policy": {"digest_of": "stable"}}, NEW),
        ({"image": f"{REPOSITORY}:2.335.0"}, f"{REPOSITORY}:2.335.0"),
        ({"image": "elsewhere.example/runner:1"}, "elsewhere.example/runner:1"),
        ({"image_policy": None}, OLD),
    ],
)
def test_only_an_edit_of_the_image_or_the_end_of_the_policy_undoes_it(tmp_path, change, image):
    render(staged(), tmp_path)
    file = promote(staged(), tmp_path)
    changed = staged({"cpu": FOLLOWING | change})
    render(changed, tmp_path)

    expected = staged({"cpu": FOLLOWING | change | {"image": image}})
    assert built(changed, tmp_path, "first") == templates(expected, "first")
    assert file.exists() == bool(changed.pools["cpu"].image_policy)


def test_a_release_with_another_default_image_does_not_undo_it(tmp_path):
    fleet = staged({"cpu": {"image_policy": {"semver": "^2"}}})
    render(fleet, tmp_path)
    promote(fleet, tmp_path)
    pool = fleet.pools["cpu"]
    moved = dict(pool) | {"image": f"{pool.image}9"}
    later = Pool.model_construct(pool.model_fields_set, **moved)

    changed = drift(fleet.model_copy(update={"pools": {"cpu": later}}), tmp_path).changed
    assert changed == ["promoted/cpu/production/image.yaml"]  # which has had no promotion


HELD = f"""\
apiVersion: v1
kind: ConfigMap
metadata:
  name: promoted-cpu
  annotations:
    config.kubernetes.io/local-config: "true"
data:
  declared: "{OLD}"
  image: {NEW}
"""


@pytest.mark.parametrize(
    ("text", "fits"),
    [
        pytest.param(HELD, True, id="as-fleets-hold-it-today"),
        pytest.param("\ufeff" + HELD.replace("\n", " \r\n"), True, id="bom-and-crlf"),
        pytest.param(f"# held back\n\n{HELD}".rstrip(), True, id="comment"),
        pytest.param(HELD.replace(NEW, f'"{NEW}"'), True, id="quoted"),
        pytest.param(HELD.replace(NEW, f"{REPOSITORY}:latest@{DIGEST}"), True, id="digest"),
        pytest.param(HELD.replace(NEW, f"{REPOSITORY}:2.337.0"), False, id="no-digest"),
        pytest.param(HELD.replace(NEW, f"evil.example/{NEW}"), False, id="other-registry"),
        pytest.param(HELD.replace(NEW, f"{REPOSITORY}/x:1@{DIGEST}"), False, id="other-repository"),
        pytest.param(HELD.replace('"true"', '"false"'), False, id="delivered"),
        pytest.param(HELD + "  image: evil:1\n", False, id="repeated-key"),
        pytest.param(HELD + "    more\n", False, id="continued"),
        pytest.param(HELD + "---\nkind: ClusterRoleBinding\n", False, id="second-object"),
        pytest.param(HELD + "#\x85---\x85kind: Role\n", False, id="behind-a-comment"),
        pytest.param(HELD + "#\r---\rkind: Role\n", False, id="behind-a-return"),
        pytest.param("", False, id="empty"),
    ],
)
def test_the_file_may_hold_an_image_of_the_pools_repository_and_nothing_else(tmp_path, text, fits):
    render(staged(), tmp_path)
    (tmp_path / "rendered" / SEED).write_bytes(text.encode())

    assert drift(staged(), tmp_path).changed == ([] if fits else [SEED])


def test_an_edit_of_the_component_is_drift(tmp_path):
    render(staged(), tmp_path)
    with (tmp_path / "rendered/promoted/cpu/canary/kustomization.yaml").open("a") as file:
        file.write("namespace: kube-system\n")

    assert drift(staged(), tmp_path).changed == ["promoted/cpu/canary/kustomization.yaml"]
