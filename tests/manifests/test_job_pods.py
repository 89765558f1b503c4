"""What a real API server makes of a job's pod: its QoS class, and Pod Security's verdict."""

import json

import pytest

from autoscaler.fleet import check_fleet
from autoscaler.manifests import cluster_manifests
from tests.support.control_plane import fresh_namespace
from tests.support.fleets import GPU, fleet_data, make_fleet
from tests.support.pods import pods_of
from tests.support.programs import wait_for

HOOKED = ["kubernetes", "kubernetes-novolume"]
SIZE = {"cpu": 8, "memory": "16Gi", GPU: 1}
SERVICE = {"cpu": "500m", "memory": "1Gi"}
HARMLESS = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
SIDECAR = {"name": "s", "image": "s:1", "resources": {"limits": SERVICE}}


def installed(plane, pool):
    """Returns the pool's pods, and a function that tries one."""
    fleet = make_fleet({"a": {"namespace": fresh_namespace()}}, {"p": {"resources": SIZE} | pool})
    path = f"/api/v1/namespaces/{fleet.terms['p']['a'].namespace}"
    plane.apply(cluster_manifests(fleet, "a"))
    wait_for(lambda: plane.http.get(f"{path}/serviceaccounts/default").is_success)
    pods = pods_of(fleet, "p", "r", services=1)
    return pods, lambda pod: plane.http.post(f"{path}/pods?dryRun=All", json=pod)


def without_service(pod):
    containers = [each for each in pod["spec"]["containers"] if each["name"] != "postgres"]
    return pod | {"spec": pod["spec"] | {"containers": containers}}


def errors(pool):
    text = json.dumps(fleet_data(pools={"p": {"resources": SIZE} | pool}))
    found = check_fleet(text.encode(), "fleet.yaml")
    return "" if found.fleet else " ".join(map(str, found.problems))


@pytest.mark.parametrize("mode", HOOKED)
def test_a_job_with_no_service_is_guaranteed_and_a_service_has_no_limit(plane, mode):
    (*_, job), create = installed(plane, {"container_mode": mode})

    assert create(without_service(job)).json()["status"]["qosClass"] == "Guaranteed"
    service = create(job).json()["spec"]["containers"][1]
    assert service["resources"] == {"requests": {"cpu": "10m", "memory": "32Mi"}}


@pytest.mark.parametrize("mode", HOOKED)
def test_services_get_the_pools_size_and_their_job_stays_guaranteed(plane, mode):
    (*_, job), create = installed(plane, {"container_mode": mode, "service_resources": SERVICE})

    pod = create(job).json()

    assert pod["status"]["qosClass"] == "Guaranteed"
    own, service = (each["resources"] for each in pod["spec"]["containers"])
    assert own["limits"] == {"cpu": "8", "memory": "16Gi", GPU: "1"}
    assert service == {"requests": SERVICE, "limits": SERVICE}


def test_only_pools_whose_services_are_sized_alike_share_a_namespace():
    hooked, sized = {"container_mode": "kubernetes"}, {"service_resources": {"cpu": 1}}
    pools = {
        "a": hooked,
        "b": hooked | sized,
        "c": hooked | {"service_resources": {"cpu": "1000m"}},
        "d": hooked | {"service_resources": {"cpu": 2}},
        "e": {},
        "f": sized,
    }

    shared = make_fleet(pools=pools).namespaces("a")

    assert sorted(shared.values()) == [["a"], ["b", "c"], ["d"], ["e", "f"]]
    assert shared["ci-runners-kubernetes"] == ["a"]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"resources": {"cpu": 8}}, "would also limit the memory of the job"),
        ({"service_resources": {GPU: 1}}, "Set only cpu and memory"),
        ({"service_resources": {"cpu": 0}}, "cannot run on 0"),
        (
            {"job_pod": {"spec": {"containers": [SIDECAR | {"resources": {"requests": SIZE}}]}}},
            "cpu and memory of container 's'",
        ),
    ],
)
def test_a_size_for_services_may_not_limit_another_container(keys, said):
    assert said in errors({"container_mode": "kubernetes", "service_resources": SERVICE} | keys)


@pytest.mark.parametrize("mode", ["none", *HOOKED])
def test_restricted_admits_every_pod_and_each_runs_as_a_numbered_user(plane, mode):
    pool = {"container_mode": mode, "pod_security": "restricted", "reserve": mode != "none"}
    pods, create = installed(plane, pool)

    for pod in map(without_service, pods):
        assert (answer := create(pod)).is_success, answer.text
        assert pod["spec"]["securityContext"]["runAsUser"] > 0


def sidecar(**keys):
    return {"containers": [SIDECAR | {"securityContext": HARMLESS} | keys]}


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        (sidecar(), None),
        ({"securityContext": {"runAsUser": 1000}}, None),
        ({"volumes": [{"name": "v", "emptyDir": {}}]}, None),
        ({"containers": [SIDECAR]}, "'s' needs allowPrivilegeEscalation: false, capabilities"),
        (sidecar(ports=[{"containerPort": 80, "hostPort": 80}]), "no hostPort"),
        ({"securityContext": None}, "runAsNonRoot: true, a seccompProfile"),
        ({"securityContext": {"runAsUser": 0}}, "other than 0"),
        ({"hostPID": True}, "it sets hostPID"),
        ({"volumes": [{"name": "v", "nfs": {"server": "s", "path": "/"}}]}, "the type nfs"),
    ],
)
def test_validate_refuses_the_overrides_that_restricted_refuses(plane, monkeypatch, spec, said):
    pool = {"pod_security": "restricted", "runner_pod": {"spec": spec}}
    assert said in errors(pool) if said else not errors(pool)

    monkeypatch.setattr("autoscaler.fleet.pod_checks.restricted_violations", lambda *_: ())
    (pod,), create = installed(plane, pool)
    assert ("violates PodSecurity" in create(pod).text) == bool(said)


@pytest.mark.parametrize("level", ["restricted", "baseline"])
def test_docker_needs_a_privileged_namespace(level):
    assert "Remove pod_security" in errors({"container_mode": "dind", "pod_security": level})
