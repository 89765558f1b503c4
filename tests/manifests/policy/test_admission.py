"""Admission rules that only a cluster can check: the caller, the gateway and updates."""

import json

import pytest

from autoscaler.arc import objects
from autoscaler.fleet.overrides import overridden
from autoscaler.fleet.schema.pools import DEFAULT_RUNNER_IMAGE, RUNNER_REPOSITORY
from autoscaler.manifests import to_yaml
from autoscaler.manifests.policy import admission_policies
from autoscaler.model.objects import POOL_KEY
from tests.manifests.policy.rig import Site, enforce, hook_pod, pod_of, refusal
from tests.support.fleets import make_fleet, make_runner

MOUNT = {"spec": {"volumes": [{"name": "cache", "hostPath": {"path": "/var/cache"}}]}}
OPEN = {"container_mode": "kubernetes", "pod_security": "privileged"}
POOLS = {
    "none": {"allow": {"secrets": "key"}},
    "dind": {"container_mode": "dind"},
    "kubernetes": {"container_mode": "kubernetes", "reserve": True},
    "novolume": {"container_mode": "kubernetes-novolume", "reserve": True},
    "a-pool-with-a-very-long-name": OPEN | {"job_pod": MOUNT, "allow": {"host_paths": "/var"}},
    "neighbour": OPEN,
}
OWNER = "a-pool-with-a-very-long-name"


@pytest.fixture(scope="module")
def site(planes):
    return Site(planes.get(1)[0], POOLS)


@pytest.mark.parametrize("pool", POOLS)
def test_all_that_a_pool_runs_is_admitted(site, pool):
    ours = site.plane.token_of("autoscaler-system", "autoscaler")
    assert site.create(pool, site.runner(pool), ours, dry=False) is None
    pod, token = site.start_job(pool, "admitted")

    if site.fleet.pools[pool].has_job_pod:
        assert site.create(pool, hook_pod(pod), token, dry=False) is None
        assert site.create(pool, hook_pod(pod, "-step-0123abcd", 49), token) is None
    for created in (False, True) if site.fleet.pools[pool].reserve else ():
        runner = make_runner(site.fleet, "r", pool=pool, created=created)
        assert site.create(pool, objects.placeholder_pod(runner, site.template(pool)), ours) is None


def step_job(pod):
    step = hook_pod(pod, "-step-0123abcd", 49)
    name = step["metadata"].pop("name")
    spec = {"template": {"metadata": step["metadata"], "spec": step["spec"]}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


@pytest.mark.parametrize(("pool", "rule"), [(OWNER, None), ("neighbour", "host_paths")])
def test_the_pod_of_a_steps_job_has_its_runners_allowance(site, pool, rule):
    pod, token = site.start_job(pool, "stepstep")
    job = step_job(pod)
    assert site.create(pool, job, token) is None

    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": job["metadata"]["name"], "uid": "1"}
    metadata = {"generateName": f"{owner['name']}-", "ownerReferences": [owner]}
    metadata["labels"] = {POOL_KEY: OWNER}
    made = overridden(job["spec"]["template"], [MOUNT, {"metadata": metadata}])
    assert site.create(pool, made | {"apiVersion": "v1", "kind": "Pod"}) == rule


def test_a_job_cannot_borrow_its_neighbours_allowance(site):
    theirs, their_token = site.start_job(OWNER, "borrowed")
    own, token = site.start_job("neighbour", "borrower")
    labelled = overridden(hook_pod(own), [MOUNT, {"metadata": {"labels": {POOL_KEY: OWNER}}}])

    def enter(token):
        path = f"{site.path(OWNER, 'Pod')}/{theirs['metadata']['name']}/exec?command=id&stdout=1"
        return site.plane.http.post(path, headers={"Authorization": f"Bearer {token}"})

    assert site.create(OWNER, labelled, token) == "host_paths"
    assert site.create(OWNER, hook_pod(theirs), token) == "neighbours"
    assert site.create(OWNER, step_job(theirs), token) == "neighbours"
    assert refusal(enter(token)) == "neighbours"
    assert "does not have a host assigned" in enter(their_token).text


def test_a_job_may_use_only_the_secrets_that_its_hooks_made(site):
    pod, token = site.start_job("novolume", "secrets0")
    name = hook_pod(pod)["metadata"]["name"]

    for secret in ("autoscaler-gateway", pod["metadata"]["name"], name, "other-secret-0123abcd"):
        use = {"spec": {"volumes": [{"name": "s", "secret": {"secretName": secret}}]}}
        assert site.create("novolume", overridden(hook_pod(pod), [use]), token) == "secrets"


def test_a_job_cannot_outrank_running_jobs(site):
    pod, token = site.start_job("neighbour", "outranks")
    rank = {"spec": {"priorityClassName": "system-cluster-critical"}}

    assert site.create("neighbour", overridden(hook_pod(pod), [rank]), token) == "priority"


def test_only_a_job_may_use_moving_images(site):
    pod = hook_pod(pod_of(site.runner("novolume")))
    pod["spec"]["imagePullSecrets"] = pod["spec"]["containers"][0]["envFrom"] = []

    assert site.create("novolume", pod) == "images"


def test_a_pods_name_opens_only_a_registration(site):
    pod = pod_of(site.runner("none"))
    pod["metadata"]["name"] = "autoscaler-gateway"
    source = {"name": "autoscaler-gateway", "key": "github_token"}
    pod["spec"]["containers"][0]["env"][0]["valueFrom"]["secretKeyRef"] = source

    assert site.create("none", pod) == "secrets"


@pytest.mark.parametrize(
    "change",
    [
        {"spec": {"githubConfigUrl": "https://ci.example.com.elsewhere.example/gateway"}},
        {"spec": {"githubConfigUrl": "https://x/y"}},
        {"spec": {"githubConfigSecret": "key"}},
        {"spec": {"proxy": {"https": {"url": "http://elsewhere.example"}}}},
        {"spec": {"proxySecretRef": "key"}},
        {"spec": {"githubServerTLS": {"certificateFrom": {"configMapKeyRef": {"key": "ca"}}}}},
        {"spec": {"vaultConfig": {"type": "azure_key_vault"}}},
        {"spec": {"ephemeralRunnerConfigSecretMetadata": {"labels": {"a": "b"}}}},
        {"metadata": {"name": "autoscaler-gateway"}},
        {"metadata": {"name": "key"}},
    ],
    ids=str,
)
def test_a_runner_cannot_redirect_the_token(site, change):
    runner = overridden(site.runner("none", "redirect"), [change])

    assert site.create("none", runner, dry=False) == "gateway"


def test_the_autoscalers_dry_run_is_admitted(site):
    trial = objects.ephemeral_runner("dry-run-0", site.template("none"), 1, "https://x/y")

    assert site.create("none", trial) is None


def test_what_is_added_to_a_running_pod_is_judged(site):
    pod, token = site.start_job("neighbour", "debugged")
    site.create("neighbour", job := hook_pod(pod), token, dry=False)
    path = f"{site.path('neighbour', 'Pod')}/{job['metadata']['name']}"

    def debug(**fields):
        container = {"name": "debug", "image": "busybox:1.37"} | fields
        body = {"spec": {"ephemeralContainers": [container]}}
        return site.patch(f"{path}/ephemeralcontainers", body)

    assert debug(securityContext={"privileged": True}) == "privileged"
    assert debug(envFrom=[{"secretRef": {"name": "autoscaler-gateway"}}]) == "secrets"
    assert debug(image="busybox") == "images"
    assert debug() is None
    containers = site.plane.call("GET", path)["spec"]["containers"]
    containers[1]["image"] = "other:latest"
    assert site.patch(path, {"spec": {"containers": containers}}) == "images"


def test_a_runner_of_a_removed_pool_can_finish(plane):
    kept = {"kept": {"pod_security": "privileged"}}
    gone = kept["kept"] | {"runner_pod": MOUNT, "allow": {"host_paths": "/var/cache"}}
    site = Site(plane, kept | {"gone": gone})
    runner = site.runner("gone")
    items = [
        overridden(i, [{"metadata": {"finalizers": ["a.b/c"]}}]) for i in (runner, pod_of(runner))
    ]
    assert [site.create("gone", item, dry=False) for item in items] == [None, None]
    late = site.runner("gone", "too-late")

    site.change(kept, hub="https://moved.example.com")
    enforce(plane, site.fleet, site.name)
    assert site.create("kept", late)

    paths = [f"{site.path('kept', i['kind'])}/{i['metadata']['name']}" for i in items]
    assert site.patch(paths[0], {"spec": {"runnerScaleSetId": 2}}) == "host_paths"
    assert site.patch(paths[1], {"spec": {"activeDeadlineSeconds": 600}}) is None
    for path in paths:
        assert site.patch(f"{path}/status", {"status": {"message": "busy"}}) is None
        assert site.patch(path, {"metadata": {"annotations": {"a": "b"}}}) is None
        plane.call("DELETE", path, gracePeriodSeconds=0)
        assert site.patch(path, {"metadata": {"finalizers": None}}) is None
        assert plane.http.get(path).status_code == 404


def test_clusters_on_one_api_server_keep_to_their_own_namespaces(site):
    other = Site(site.plane, {"none": {}})
    use = {"spec": {"spec": {"imagePullSecrets": [{"name": "key"}]}}}

    verdicts = [
        s.create("none", overridden(s.runner("none", "shared00"), [use])) for s in (site, other)
    ]

    assert verdicts == [None, "secrets"]


def test_without_a_hub_only_dry_runs_are_admitted(plane):
    site = Site(plane, {"cpu": {}})
    fleet = make_fleet({site.name: {"namespace": site.name}})
    enforce(plane, fleet, site.name)

    assert site.create("cpu", site.runner("cpu")) == "gateway"
    assert not site.create(
        "cpu", objects.ephemeral_runner("r", site.template("cpu"), 1, "https://x/y")
    )


@pytest.mark.parametrize("cluster", [{"skip": "admission_policy"}, {"pools": {}}])
def test_some_clusters_get_none(cluster):
    assert admission_policies(make_fleet({"a": cluster, "b": {}}), "a") == []


def test_like_pools_add_nothing_to_its_size():
    def text(count):
        pools = {f"pool-{n}": {"allow": {"secrets": "registry"}} for n in range(count)}
        return to_yaml(admission_policies(make_fleet(pools=pools), "a"))

    assert text(50) == text(1)


@pytest.mark.parametrize("pool", ["none", "dind", "kubernetes", "novolume"])
def test_a_later_release_and_the_services_annotations_need_no_new_policy(site, pool):
    later = json.dumps(site.runner(pool, "followed")).replace(
        DEFAULT_RUNNER_IMAGE, f"{RUNNER_REPOSITORY}:2.999.1"
    )
    runner = json.loads(later)
    runner["metadata"]["annotations"]["multicloud-autoscaler/size"] = '{"cpu": 8000}'

    assert "2.999.1" in later
    assert site.create(pool, runner, site.plane.token_of("autoscaler-system", "autoscaler")) is None
    assert site.create(pool, pod_of(runner)) is None
