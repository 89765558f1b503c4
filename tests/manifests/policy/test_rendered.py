"""The pod policy's check of rendered pods."""

import pytest

from autoscaler.manifests.policy import violations, workload_violations
from tests.support.fleets import make_fleet

PULL = {"spec": {"imagePullSecrets": [{"name": "registry"}]}}
MOUNT = {"spec": {"volumes": [{"name": "logs", "hostPath": {"path": "/var/log"}}]}}
HOOKS = {"container_mode": "kubernetes-novolume"}


def found(pool, cluster=None):
    return [(v.place, v.rule) for v in violations(make_fleet({"a": cluster or {}}, {"p": pool}))]


@pytest.mark.parametrize("mode", ["none", "dind", "kubernetes", "kubernetes-novolume"])
def test_each_mode_passes_as_it_is(mode):
    assert found({"container_mode": mode, "reserve": mode.startswith("k")}) == []


def test_all_three_pods_are_checked():
    pool = HOOKS | {"reserve": True, "image": "runner", "job_pod": PULL}

    assert found(pool, {"placeholder_image": "pause:latest", "skip": "admission_policy"}) == [
        ("the runner_pod of pool p", "images"),
        ("the job_pod of pool p", "images"),  # fs-init runs the runner's
        ("the job_pod of pool p", "secrets"),
        ("the placeholder of pool p", "images"),
    ]


def test_a_violation_names_only_the_clusters_that_have_it():
    clusters = {name: {"runner_pod": PULL} for name in "abcd"}
    clusters |= {"clean": {}, "offer": {"pools": {"cpu": {"runner_pod": PULL}}}}

    assert list(map(str, violations(make_fleet(clusters)))) == [
        "the runner_pod of pool cpu on a, b, c and 2 more: it uses Secret 'registry'. "
        "Remove that, or add 'registry' to the pool's 'allow.secrets'."
    ]


def test_an_allowance_needs_a_pod_security_level_to_match():
    pool = {"runner_pod": MOUNT, "allow": {"host_paths": "/var/log"}}

    assert found(pool) == [("the runner_pod of pool p", "pod_security")]
    assert found(pool | {"pod_security": "privileged"}) == []


def test_a_workflows_own_containers_are_held_to_the_allowance():
    service = {"name": "$redis", "securityContext": {"privileged": True}}

    assert found(HOOKS | {"job_pod": {"spec": {"containers": [service]}}}) == [
        ("the job_pod of pool p", "privileged")
    ]


def test_overrides_of_the_wrong_shape_do_not_crash_it():
    container = {"name": "runner", "securityContext": "root", "envFrom": [1, {"secretRef": []}]}
    volumes = [{"name": "v", "hostPath": "/", "csi": {"volumeAttributes": 3}}]
    spec = {"containers": [container], "volumes": volumes, "serviceAccountName": ["x"]}

    assert [rule for _, rule in found({"runner_pod": {"spec": spec}})] == ["service_accounts"]


def test_pools_whose_runners_are_named_alike_need_the_same_allowance():
    owner, twin = "linux.g5.12xlarge.nvidia.gpu", "linux.g5.12xlarge.nvidia.gpu.b"
    allowed = HOOKS | {"allow": {"secrets": "key"}}

    (violation,) = violations(make_fleet(pools={owner: allowed, twin: HOOKS}))

    assert (violation.place, violation.rule) == (f"pool {twin}", "neighbours")
    assert violations(make_fleet(pools={owner: allowed, twin: allowed})) == []


@pytest.mark.parametrize(
    ("kind", "container", "rules"),
    [
        ("DaemonSet", {}, []),
        ("Deployment", {}, ["host_paths"]),
        ("DaemonSet", {"image": "agent", "resources": {}}, ["images", "resources"]),
        ("DaemonSet", {"securityContext": {"privileged": True}}, ["privileged"]),
        ("ConfigMap", {"image": "agent"}, []),
    ],
)
def test_other_workloads(kind, container, rules):
    usual = {"name": "agent", "image": "agent:1", "resources": {"requests": {"cpu": "1"}}}
    spec = MOUNT["spec"] | {"containers": [usual | container]}
    item = {"kind": kind, "metadata": {"name": "agent"}, "spec": {"template": {"spec": spec}}}

    assert [violation.rule for violation in workload_violations([item])] == rules
