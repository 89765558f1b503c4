"""Validation of `image_policy` and `gitops.promotion`."""

import json

import pytest

from autoscaler.fleet import check_fleet
from tests.support.fleets import fleet_data, make_fleet


def following(image="runner:1", **policy):
    return {"pools": {"cpu": {"image": image, "image_policy": policy}}}


def promotion(**settings):
    return {"gitops": {"promotion": settings}}


@pytest.mark.parametrize(
    "versions",
    ["^2.336.0", "~2.336", "2.x", "*", ">= 2.336, <3", "v2.1 - 2.9 || ^3", ">=2.0.0-0 !=2.337.0"],
)
def test_ranges_are_taken_as_written(versions):
    assert make_fleet(**following(semver=versions)).pools["cpu"].image_policy.semver == versions


@pytest.mark.parametrize(
    ("sections", "key", "words"),
    [
        (following(), "pools.cpu.image_policy", "which images to follow"),
        (following(semver="^2", digest_of="v2"), "pools.cpu.image_policy", "has both"),
        *(
            (following(semver=text), "pools.cpu.image_policy.semver", "not a range")
            for text in (
                "latest",
                "",
                "^",
                "2.1.0.4",
                "^2 ||",
                ">=2<3",
                ">1 2 - 3",
                "1 " * 999 + "!",
            )
        ),
        (following(digest_of="runner:stable"), "pools.cpu.image_policy.digest_of", "not a tag"),
        (following("r.example/a--b:1", semver="^2"), "pools.cpu.image", "Kargo cannot watch"),
        (promotion(stages=[]), "gitops.promotion.stages", "there is no stage"),
        (promotion(stages=["a", "b", "a"]), "gitops.promotion.stages", "'a' is listed twice"),
        (promotion(timeout=0), "gitops.promotion.timeout", "under a minute"),
        (promotion(admin_url="http://u:hunter2@ci"), "gitops.promotion.admin_url", "not a plain"),
        (
            promotion(project="autoscaler") | following(semver="^2"),
            "gitops.promotion.project",
            "every Secret",
        ),
        ({"clusters": {"a": {"stage": "canry"}}}, "clusters.a.stage", "Did you mean 'canary'?"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named(sections, key, words):
    [problem] = check_fleet(json.dumps(fleet_data(**sections)).encode(), "fleet.yaml").problems

    assert (problem.key, problem.severity) == (key, "error")
    assert words in str(problem)
    assert "hunter2" not in str(problem)


def test_a_pool_can_swap_the_policy_that_it_inherits():
    defaults = {"pool": {"image_policy": {"semver": "^2"}}}
    fleet = make_fleet(**following(semver=None, digest_of="stable"), defaults=defaults)

    assert dict(fleet.pools["cpu"].image_policy) == {"semver": None, "digest_of": "stable"}
