"""Kargo's Project, Warehouses and Stages."""

import json
import re

import pytest

from autoscaler.fleet import check_fleet
from autoscaler.gitops.promotion import kargo_part, promotion_files, promotion_notes
from tests.gitops.promotion.rig import FOLLOWING, GIT, REPOSITORY, of_kind, staged, variables
from tests.support.fleets import make_fleet
from tests.support.programs import ROOT


def test_a_fleet_with_no_policy_has_nothing_of_kargos():
    fleet = make_fleet()

    assert (kargo_part(fleet), promotion_files(fleet), promotion_notes(fleet)) == (None, {}, [])


def test_freight_goes_through_the_stages_that_offer_its_pool_in_order():
    clusters = {
        "a": {"stage": "tiny", "pools": {"cpu": {}}},
        "b": {"stage": "half", "pools": {"gpu": {}}},
        "c": {},
    }
    pools = {"cpu": FOLLOWING, "gpu": FOLLOWING, "still": {}}
    stages = of_kind(
        staged(pools, clusters, promotion={"stages": ["tiny", "half", "all"]}), "Stage"
    )
    known = {s["metadata"]["name"]: "{pool} {stage}".format(**variables(s)) for s in stages}

    def source(stage):
        [request] = stage["spec"]["requestedFreight"]
        assert request["origin"] == {"kind": "Warehouse", "name": variables(stage)["pool"]}
        if request["sources"] == {"direct": True}:
            return "registry"
        [[upstream]] = request["sources"].values()
        return known[upstream]

    assert {known[stage["metadata"]["name"]]: source(stage) for stage in stages} == {
        "cpu tiny": "registry",
        "cpu all": "cpu tiny",
        "gpu half": "registry",
        "gpu all": "gpu half",
    }


def test_the_verdict_ends_each_promotion_and_every_stage_is_automatic():
    [task], [config] = (of_kind(staged(), kind) for kind in ("PromotionTask", "ProjectConfig"))
    [policy] = config["spec"]["promotionPolicies"]

    kinds = [step["uses"] for step in task["spec"]["steps"]]
    assert kinds == ["git-clone", "yaml-update", "git-commit", "git-push", "http"]
    assert not any(step.keys() & {"if", "continueOnError"} for step in task["spec"]["steps"])
    retries = [step["retry"]["timeout"] for step in task["spec"]["steps"] if "retry" in step]
    assert retries == ["30m0s", "30m0s", "72h0m0s"]
    assert policy["autoPromotionEnabled"]
    for stage in of_kind(staged(), "Stage"):
        assert policy["stageSelector"]["matchLabels"].items() <= stage["metadata"]["labels"].items()


@pytest.mark.parametrize(
    ("policy", "strategy", "constraint"),
    [({"semver": ">=2.336 <3"}, "SemVer", ">=2.336 <3"), ({"digest_of": "v2"}, "Digest", "v2")],
)
def test_a_warehouse_follows_its_pools_policy(policy, strategy, constraint):
    [warehouse] = of_kind(staged({"cpu": FOLLOWING | {"image_policy": policy}}), "Warehouse")
    [image] = (each["image"] for each in warehouse["spec"]["subscriptions"])

    assert image["repoURL"] == REPOSITORY
    assert (image["imageSelectionStrategy"], image["constraint"]) == (strategy, constraint)


def test_names_stay_apart_and_fit_in_a_label():
    pools = dict.fromkeys(["a", "a-b", "A.b", "x" * 99 + "1", "x" * 99 + "2"], FOLLOWING)
    fleet = staged(pools, {"m": {"stage": "b-c"}, "n": {}}, promotion={"stages": ["b-c", "c"]})
    names = {stage["metadata"]["name"] for stage in of_kind(fleet, "Stage")}

    assert len(names) == 10
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9-]{0,61}[a-z0-9]", name) for name in names)


def test_kargo_gets_the_read_token_and_not_the_keys_beside_it():
    hub = {"values": {"autoscaler": {"secret": {"name": "ours"}}}}
    git, token = (s["spec"] for s in of_kind(staged(secret_store="v", hub=hub), "ExternalSecret"))

    assert git["target"]["template"]["metadata"]["labels"] == {"kargo.akuity.io/cred-type": "git"}
    assert "dataFrom" not in token
    assert [each["remoteRef"] for each in token["data"]] == [
        {"key": "ours", "property": "READ_TOKEN"}
    ]
    assert "Secret" not in {
        m["kind"].removeprefix("External") for m in kargo_part(staged()).manifests
    }


def test_stages_come_last_and_the_project_is_never_pruned():
    waves, kept = {}, set()
    for item in kargo_part(staged(secret_store="vault")).manifests:
        annotations = item["metadata"]["annotations"]
        waves[item["kind"]] = int(annotations["argocd.argoproj.io/sync-wave"])
        kept |= {item["kind"]} if "Prune=false,Delete=false" in json.dumps(annotations) else set()

    assert waves["Namespace"] < waves["Project"] < waves["ExternalSecret"] < waves["Stage"]
    assert waves["PromotionTask"] < waves["Stage"]
    assert kept == {"Namespace", "Project"}


def chart(**values):
    return {"hub": {"values": {"autoscaler": values}}}


def admitting(namespace):
    peer = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}
    return chart(networkPolicy={"adminFrom": [peer]})


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, None),
        ({"repo_url": None}, "no gitops.repo_url"),
        ({"repo_url": "git@example.com:fleet.git"}, "Give gitops.repo_url as https"),
        ({"branch": "HEAD"}, "cannot push to HEAD"),
        ({"hub": {"skip": "autoscaler"}}, "Set gitops.promotion.admin_url"),
        ({"hub": {"skip": "autoscaler"}, "promotion": {"admin_url": "http://ci:8081"}}, None),
        (chart(secret={"readToken": False}), "no read token"),
        (admitting("monitoring"), "does not name Kargo"),
        (admitting("kargo"), None),
        ({"clusters": {"a": {}, "b": {}}}, "cpu reaches all of its clusters at once"),
        ({"clusters": {"a": {}}}, None),
    ],
)
def test_what_would_keep_it_from_working_is_noted(settings, words):
    notes = promotion_notes(staged(**settings))

    assert [words in note for note in notes] == ([True] if words else [])


def test_with_no_repository_there_is_no_part_and_with_no_hub_no_verdict():
    assert kargo_part(staged(repo_url=None)) is None
    [note] = promotion_notes(make_fleet(pools={"cpu": FOLLOWING}, gitops=GIT))
    assert "no hub.url" in note


def test_the_pages_example_is_complete():
    text = (ROOT / "docs/how-to/promotion.md").read_text().split("```yaml\n")[1].split("```")[0]
    report = check_fleet(text.encode(), "promotion.md")

    assert (report.problems, promotion_notes(report.require())) == ((), [])
    assert len(of_kind(report.require(), "Stage")) == 4
