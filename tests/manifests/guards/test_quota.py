"""The ResourceQuota that is rendered for each runner namespace."""

import copy
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoscaler.fleet.quantities import parse_quantity
from autoscaler.manifests import cluster_manifests
from autoscaler.manifests.guards import guard_manifests
from autoscaler.scheduling.capacity import CapacityTracker
from tests.support.control_plane import fresh_namespace
from tests.support.fleets import GPU, make_fleet
from tests.support.pods import WITH_SIDECAR, default_requests, fleets, pods_of, usage
from tests.support.programs import wait_for
from tests.support.snapshots import make_snapshot


def quotas(fleet):
    found = (each for each in guard_manifests(fleet, "a") if each["kind"] == "ResourceQuota")
    return {each["metadata"]["namespace"]: each["spec"]["hard"] for each in found}


def placed_until_full(fleet, order):
    """The scheduler's own verdict on each runner in turn, then on the same again."""
    tracker, placed, is_full = CapacityTracker(make_snapshot(fleet)), [], False
    while not is_full:
        is_full = True
        for pool in order:
            if tracker.refusal("a", pool) is None:
                tracker.place("a", pool)
                placed.append(pool)
                is_full = False
    return placed


@pytest.mark.parametrize(
    ("cluster", "pools", "hard"),
    [
        pytest.param({}, {"p": {}}, None, id="no-ceiling"),
        pytest.param(
            {"capacity": {"cpu": 84, "memory": "1Ti"}},
            {"p": {}},
            {"pods": "20", "requests.cpu": "160"},
            id="twice-what-fits",
        ),
        pytest.param(
            {"capacity": {"cpu": 80}},
            {"small": {"resources": {"cpu": 2, "memory": "8Gi"}}, "big": {}},
            {"pods": "80", "requests.cpu": "160", "requests.memory": "640Gi"},
            id="pools-share-a-ceiling",
        ),
        pytest.param(
            {"pools": {"p": {"max_runners": 5}, "q": {}}},
            {"p": {}, "q": {"max_runners": 1}},
            {"pods": "12", "requests.cpu": "96"},
            id="max-runners",
        ),
        pytest.param(
            {"node_pools": {"n": {"capacity": {"cpu": 16}}}, "pools": {"p": {"node_pool": "n"}}},
            {"p": {}},
            {"pods": "4", "requests.cpu": "32"},
            id="node-pool",
        ),
        pytest.param(
            {"capacity": {GPU: 4}},
            {"cpu": {}, "gpu": {"resources": {"cpu": 8, GPU: 1}}},
            {f"requests.{GPU}": "8"},
            id="only-what-is-bounded",
        ),
        pytest.param({}, {"p": {"max_runners": 0}}, None, id="closed-while-jobs-run"),
    ],
)
def test_what_a_quota_holds(cluster, pools, hard):
    assert quotas(make_fleet({"a": cluster}, pools)).get("ci-runners") == hard


@given(fleets(), st.data())
def test_any_mix_that_the_scheduler_places_fits_twice(fleet, data):
    order = data.draw(st.lists(st.sampled_from(sorted(fleet.pools)), min_size=1, max_size=5))
    defaults = default_requests(fleet)
    used = {namespace: Counter() for namespace in fleet.namespaces("a")}

    for pool, runners in Counter(placed_until_full(fleet, order)).items():
        namespace = fleet.terms[pool]["a"].namespace
        for pod in pods_of(fleet, pool, "r") * runners * 2:
            used[namespace] += usage(pod, defaults.get(namespace, {}))

    assert quotas(fleet).keys() == used.keys()
    for namespace, hard in quotas(fleet).items():
        assert [name for name in hard if used[namespace][name] > parse_quantity(hard[name])] == []


SIZE = {"cpu": 2, "memory": "4Gi", GPU: 1, "ephemeral-storage": "1G", "hugepages-2Mi": "4Mi"}


@pytest.mark.parametrize(
    "keys",
    [
        {"runner_pod": WITH_SIDECAR},
        {"container_mode": "dind"},
        {"container_mode": "kubernetes", "reserve": True, "job_pod": WITH_SIDECAR},
        {"container_mode": "kubernetes-novolume", "reserve": True},
    ],
    ids=lambda keys: keys.get("container_mode", "none"),
)
@pytest.mark.parametrize("order", [["full"], ["no-memory", "full"]], ids="+".join)
def test_a_real_quota_admits_a_full_cluster_beside_its_terminating_self(plane, keys, order):
    pools = {"full": keys | {"resources": SIZE}, "no-memory": {"resources": {"cpu": 3}}}
    pools["no-memory"]["container_mode"] = keys.get("container_mode")
    fleet = make_fleet({"a": {"namespace": fresh_namespace(), "capacity": {"cpu": 9}}}, pools)
    (namespace,) = fleet.namespaces("a")
    path = f"/api/v1/namespaces/{namespace}"
    assert "Warning" not in plane.apply(cluster_manifests(fleet, "a") + guard_manifests(fleet, "a"))
    wait_for(lambda: plane.call("GET", f"{path}/resourcequotas/runners")["status"].get("used"))
    wait_for(lambda: plane.http.get(f"{path}/serviceaccounts/default").is_success)

    def create(pod):
        pod = copy.deepcopy(pod)
        pod["spec"]["nodeName"] = "none"  # no kubelet ever confirms its end
        pod["metadata"].setdefault("finalizers", ["example.com/slow"])
        return plane.http.post(f"{path}/pods", json=pod)

    for generation in ("old", "new"):
        plane.call("DELETE", f"{path}/pods", gracePeriodSeconds=600)
        for number, pool in enumerate(placed_until_full(fleet, order)):
            for pod in pods_of(fleet, pool, f"{generation}-{number}"):
                assert (answer := create(pod)).is_success, answer.text

    going = ["deletionTimestamp" in pod["metadata"] for pod in plane.items(namespace, "pods")]
    assert going.count(True) == going.count(False) > 0
    # It is a limit all the same, and refuses in the words on which ARC tries again.
    surplus = (create(pods_of(fleet, "full", f"surplus-{n}")[-1]) for n in range(30))
    assert "exceeded quota:" in next(answer for answer in surplus if answer.is_error).text
