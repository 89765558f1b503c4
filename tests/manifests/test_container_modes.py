"""The pods of each container mode, before a real API server and beside ARC's own chart."""

import json
import os
import subprocess

import pytest
from ruamel.yaml import YAML

from autoscaler.arc.objects import placeholder_pod, read_template
from autoscaler.fleet.quantities import parse_quantity
from autoscaler.fleet.schema.pools import DEFAULT_DIND_IMAGE, DEFAULT_RUNNER_IMAGE
from autoscaler.manifests import cluster_manifests
from autoscaler.manifests.manifest import manifest
from autoscaler.model.objects import JOB_POD_KEY
from tests.support.control_plane import fresh_namespace
from tests.support.fleets import make_fleet, make_runner
from tests.support.programs import program, wait_for
from tests.support.stand_ins import job_pod

MODES = ["none", "dind", "kubernetes", "kubernetes-novolume"]
SIZE = {"cpu": 8, "memory": "16Gi"}


def rendered(fleet, kind):
    return [item for item in cluster_manifests(fleet, "a") if item["kind"] == kind]


def hook_template(template):
    return json.loads(template["template"]["metadata"]["annotations"][JOB_POD_KEY])


@pytest.mark.parametrize("mode", MODES)
def test_the_pods_pass_quota_and_pod_security_and_use_what_the_scheduler_counts(plane, mode):
    pool = {"container_mode": mode, "resources": SIZE, "reserve": mode.startswith("kubernetes")}
    fleet = make_fleet({"a": {"namespace": fresh_namespace()}}, {"p": pool})
    terms, (template,) = fleet.terms["p"]["a"], rendered(fleet, "PodTemplate")
    pods = f"/api/v1/namespaces/{terms.namespace}/pods"
    exactly = {
        "requests.cpu": f"{terms.size['cpu']}m",
        "requests.memory": f"{terms.size['memory']}m",
    }
    quota = manifest("v1", "ResourceQuota", "exact", terms.namespace) | {"spec": {"hard": exactly}}
    plane.apply([*cluster_manifests(fleet, "a"), quota])
    wait_for(lambda: plane.items(terms.namespace, "resourcequotas")[0]["status"].get("used"))
    wait_for(lambda: len(plane.items(terms.namespace, "serviceaccounts")) == 2)
    strict = {"fieldValidation": "Strict"}

    if terms.job_pod:
        placeholder = placeholder_pod(make_runner(fleet, created=False), read_template(template))
        plane.call("POST", pods, placeholder, dryRun="All", **strict)
        job = job_pod("r", hook_template(template))
        plane.call("POST", pods, job, **strict)
    runner = template["template"] | {"metadata": template["template"]["metadata"] | {"name": "r"}}
    plane.call("POST", pods, runner, **strict)

    status = plane.items(terms.namespace, "resourcequotas")[0]["status"]
    used = {name.split(".")[1]: parse_quantity(amount) for name, amount in status["used"].items()}
    assert used == terms.size
    privileged = {"name": "x", "image": "x", "securityContext": {"privileged": True}}
    trial = {"metadata": {"name": "x"}, "spec": {"containers": [privileged]}}
    refusal = plane.http.post(pods, json=trial, params={"dryRun": "All"}).text
    assert ("violates PodSecurity" in refusal) == (mode != "dind")
    account = f"--as=system:serviceaccount:{terms.namespace}:runner"
    answer = plane.kubectl(
        "auth", "can-i", "list", "secrets", account, "-n", terms.namespace, check=False
    )
    assert answer.startswith("yes") == bool(terms.job_pod)


def test_overrides_apply_cluster_then_pool_then_offer_and_merge_by_name():
    def env(container, **values):
        variables = [{"name": name, "value": value} for name, value in values.items()]
        return {"spec": {"containers": [{"name": container, "env": variables}]}}

    def layer(**values):
        return {"runner_pod": env("runner", **values), "job_pod": env("$job", **values)}

    cluster = layer(A="cluster", B="cluster", C="cluster") | {"pools": {"p": layer(C="offer")}}
    pool = layer(B="pool", C="pool", ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER=False)
    pool["runner_pod"]["spec"]["securityContext"] = None
    fleet = make_fleet({"a": cluster}, {"p": pool | {"container_mode": "kubernetes"}})

    (template,) = rendered(fleet, "PodTemplate")

    for pod in (template["template"], hook_template(template)):
        (container,) = pod["spec"]["containers"]
        values = {variable["name"]: variable.get("value") for variable in container["env"]}
        assert [values[name] for name in "ABC"] == ["cluster", "pool", "offer"]
        assert values["ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER"] == "false"
        assert container["resources"]["requests"]
    assert "securityContext" not in template["template"]["spec"]


def test_a_runner_pod_on_other_nodes_leaves_the_jobs_node_choice_to_the_job():
    nodes = {name: {"node_selector": {"nodes": name}} for name in ("gpu", "small")}
    cluster = {
        "node_pools": nodes,
        "pools": {"p": {"node_pool": "gpu", "runner_node_pool": "small"}},
    }
    pool = {
        "container_mode": "kubernetes-novolume",
        "reserve": True,
        "node_selector": {"gpu": "t4"},
    }

    (template,) = rendered(make_fleet({"a": cluster}, {"p": pool}), "PodTemplate")

    linux = {"kubernetes.io/os": "linux"}
    assert template["template"]["spec"]["nodeSelector"] == linux | {"nodes": "small"}
    for spec in (hook_template(template)["spec"], read_template(template).placeholder):
        assert spec["nodeSelector"] == linux | {"nodes": "gpu", "gpu": "t4"}


def test_in_kubernetes_mode_the_runner_goes_where_the_job_must():
    choice = {"nodeSelector": {"disk": "fast"}, "affinity": {"nodeAffinity": {}}}
    pool = {"container_mode": "kubernetes", "reserve": True, "job_pod": {"spec": choice}}

    (template,) = rendered(make_fleet(pools={"p": pool}), "PodTemplate")

    for spec in (template["template"]["spec"], read_template(template).placeholder):
        assert (spec["nodeSelector"]["disk"], spec["affinity"]) == ("fast", choice["affinity"])
    assert "affinity" not in hook_template(template)["spec"]


def test_docker_may_use_what_the_job_may_and_is_amended_only_where_it_is():
    cluster = {"runner_pod": {"spec": {"initContainers": [{"name": "dind", "args": ["x"]}]}}}
    fleet = make_fleet({"a": cluster}, {"docker": {"container_mode": "dind"}, "plain": {}})

    plain, docker = (template["template"]["spec"] for template in rendered(fleet, "PodTemplate"))

    daemon = docker["initContainers"][1]
    assert (daemon["args"], daemon["resources"]["limits"]) == (["x"], {"cpu": "8"})
    assert "initContainers" not in plain


def leaves(value, path=""):
    """Every field by its path; the items of a list go by their names, where they have them."""
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        value = {item.get("name", index): item for index, item in enumerate(value)}
    if not isinstance(value, dict) or not (value or path.endswith(("volumes", "volumeMounts"))):
        return {path: value}
    return {p: v for key, item in value.items() for p, v in leaves(item, f"{path}/{key}").items()}


OUR_ADDITIONS = (
    "/resources/",
    "/nodeSelector/",
    "/enableServiceLinks",
    "/automountServiceAccountToken",
    "/securityContext/seccompProfile/",
    "/securityContext/fsGroup",
    "/job-pod/",
    "/ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE/",
    "/ACTIONS_RUNNER_USE_KUBE_SCHEDULER/",
)


@pytest.mark.heavy
@pytest.mark.parametrize("mode", MODES)
def test_field_by_field_against_arcs_chart(mode):
    chart = os.environ.get("AUTOSCALER_TEST_ARC_CHART") or pytest.skip(
        "no AUTOSCALER_TEST_ARC_CHART"
    )
    runner = {"name": "runner", "image": DEFAULT_RUNNER_IMAGE, "command": ["/home/runner/run.sh"]}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "20Gi"}}}
    values = {
        "githubConfigUrl": "https://github.com/o",
        "githubConfigSecret": "s",
        "controllerServiceAccount": {"name": "a", "namespace": "b"},
        "containerMode": {"type": mode, "kubernetesModeWorkVolumeClaim": claim},
        "template": {"spec": {"containers": [runner]}},
    }
    command = [program("helm"), "template", "x", chart, "--kube-version=1.34.0", "--values=-"]
    output = subprocess.check_output(command, input=json.dumps(values), text=True)
    objects = {o["metadata"]["name"] + o["kind"]: o for o in YAML(typ="safe").load_all(output) if o}
    fleet = make_fleet(pools={"p": {"container_mode": mode, "resources": SIZE}})

    theirs = leaves(objects["xAutoscalingRunnerSet"]["spec"]["template"]["spec"])
    ours = leaves(rendered(fleet, "PodTemplate")[0]["template"]["spec"])

    differing = {path: ours.get(path) for path, value in theirs.items() if ours.get(path) != value}
    expected = {"/serviceAccountName": "runner"}
    if mode == "dind":
        expected["/initContainers/dind/image"] = DEFAULT_DIND_IMAGE
        expected["/initContainers/dind/startupProbe/initialDelaySeconds"] = None  # 0, the default
    assert differing == expected
    assert [p for p in ours.keys() - theirs.keys() if not any(a in p for a in OUR_ADDITIONS)] == []
    roles = {role["metadata"]["name"]: role["rules"] for role in rendered(fleet, "Role")}
    assert roles.get("runner") == objects.get("x-gha-rs-kube-modeRole", {}).get("rules")
