"""Import, render, and compare the pods with the originals."""

import json
import os

import pytest
from ruamel.yaml import YAML

from autoscaler.fleet.schema.pools import DEFAULT_DIND_IMAGE
from autoscaler.manifests import cluster_manifests
from autoscaler.manifests.policy import violations
from autoscaler.migration.importing import InputFile, import_fleet
from autoscaler.migration.stock import stock_arc_files
from autoscaler.model.objects import JOB_POD_KEY
from tests.migration.importing.stock import SIZE, imported, leaves, pod_of, said, values
from tests.support import helm
from tests.support.fleets import make_fleet
from tests.support.programs import ROOT

MODES = ("none", "dind", "kubernetes", "kubernetes-novolume")
SMALL = {"requests": {"cpu": "100m"}}
RUNNER = {
    "image": "registry.example/runner:7",
    "resources": {"limits": {"cpu": "1", "memory": "2Gi"}},
    "env": [
        {"name": "FLAG", "value": "no"},
        {"name": "VERSION", "value": "1.10"},
        {"name": "SCRIPT", "value": "  one\n\ttwo: #three \n"},
        {"name": "LOGIN", "valueFrom": {"secretKeyRef": {"name": "login", "key": "k"}}},
    ],
    "volumeMounts": [{"name": "cache", "mountPath": "/cache"}],
    "securityContext": {"runAsUser": 1001, "capabilities": {"add": ["SYS_PTRACE"]}},
}
SPEC = {
    "serviceAccountName": "builder",
    "nodeSelector": {"size": "8", "spot": "true", "privileged": "no"},
    "tolerations": [{"key": "ci", "operator": "Exists", "effect": "NoSchedule"}],
    "imagePullSecrets": [{"name": "registry"}],
    "hostAliases": [{"ip": "10.0.0.1", "hostnames": ["cache"]}],
    "initContainers": [{"name": "warm", "image": "warm:1", "resources": SMALL}],
    "containers": [{"name": "proxy", "image": "proxy:1", "resources": SMALL}],
    "volumes": [
        {"name": "cache", "hostPath": {"path": "/var/cache/ci"}},
        {"name": "scratch", "emptyDir": {}},
    ],
}
CLAIM = {
    "accessModes": ["ReadWriteOnce"],
    "storageClassName": "fast",
    "resources": {"requests": {"storage": "50Gi"}},
}


def elaborate(mode):
    chosen = {} if mode == "none" else {"type": mode, "kubernetesModeWorkVolumeClaim": CLAIM}
    return values(runner=RUNNER, spec=SPEC, containerMode=chosen, scaleSetLabels=["x64"])


def differences(original, pod):
    ours = leaves(pod["spec"])
    return {path: ours.get(path) for path, v in leaves(original).items() if ours.get(path) != v}


def example_docker():
    listed = YAML(typ="safe").load(ROOT / "examples/stock-arc/aws-east.yml")
    return listed["items"][1]


@pytest.mark.parametrize("mode", MODES)
def test_all_that_values_say_of_a_pod_is_kept_and_declared(mode):
    given = elaborate(mode)

    result = imported(a=[given])

    assert differences(given["template"]["spec"], pod_of(result)) == {}
    assert result.fleet.pools["linux"].container_mode == mode
    assert result.fleet.labels_of("linux") == ("linux", "x64")
    assert violations(result.fleet) == []
    assert "Secret: login, registry." in said(result, "to_do")
    assert ("work_volume: {size: 50Gi, storage_class: fast}" in result.text) == (
        mode == "kubernetes"
    )


@pytest.mark.heavy
@pytest.mark.parametrize("mode", MODES)
def test_what_arcs_chart_makes_of_values_is_imported_as_the_values_are(tmp_path, mode):
    chart = os.environ.get("AUTOSCALER_TEST_ARC_CHART") or pytest.skip(
        "no AUTOSCALER_TEST_ARC_CHART"
    )
    given = elaborate(mode) | {"githubConfigSecret": {"github_token": "hunter2"}}
    given["controllerServiceAccount"] = {
        "namespace": "arc-systems",
        "name": "arc-gha-rs-controller",
    }
    release = helm.template(tmp_path, chart, given)
    original = helm.one(release, "AutoscalingRunnerSet", "linux")["spec"]["template"]["spec"]

    result = imported(a=release)

    pinned = {
        "/initContainers/dind/image": DEFAULT_DIND_IMAGE,
        "/initContainers/dind/startupProbe/initialDelaySeconds": None,
    }
    assert differences(original, pod_of(result)) == (pinned if mode == "dind" else {})
    assert YAML().load(result.text) == YAML().load(imported(a=[given]).text)


def test_a_fleet_comes_back_from_its_stock_scale_sets_with_the_same_templates():
    job = {"spec": {"containers": [{"name": "$job", "env": [{"name": "A", "value": "b"}]}]}}
    pools = {mode: {"container_mode": mode, "labels": [f"big-{mode}"]} for mode in MODES}
    pools["kubernetes"] |= {"job_pod": job, "work_volume": {"size": "7Gi"}}
    fleet = make_fleet({"a": {"node_selector": {"cloud": "a"}}, "b": {}}, pools)
    files = stock_arc_files(fleet)

    again = import_fleet(
        [InputFile(c, c, files[f"applications/{c}.cluster.yaml"].encode()) for c in fleet.clusters]
    ).fleet

    def pods(of, cluster):
        found = [m["template"] for m in cluster_manifests(of, cluster) if "template" in m]
        jobs = [json.loads(pod["metadata"]["annotations"].pop(JOB_POD_KEY, "{}")) for pod in found]
        return [leaves(pod) for pod in (*found, *jobs)]

    assert [pods(again, c) for c in "ab"] == [pods(fleet, c) for c in "ab"]
    assert list(map(again.labels_of, MODES)) == list(map(fleet.labels_of, MODES))


def test_an_older_charts_docker_becomes_the_mode_and_still_copies_its_files():
    docker = example_docker()
    spec = docker["spec"]["template"]["spec"]
    daemon, externals = spec["initContainers"].pop(), spec["initContainers"][0]
    del daemon["restartPolicy"], daemon["startupProbe"]
    spec["containers"].append(daemon | {"image": "docker:27-dind", "resources": SMALL})
    externals["command"] += externals.pop("args")

    result = imported(a=[docker])

    first, second = pod_of(result, "linux.docker")["spec"]["initContainers"]
    assert (first["command"], "args" in first) == (externals["command"], False)
    assert (second["image"], second["resources"]["requests"]) == ("docker:27-dind", {"cpu": "100m"})


def test_a_docker_that_is_set_up_otherwise_stays_a_sidecar():
    docker = example_docker()
    docker["spec"]["template"]["spec"]["initContainers"][1]["args"] = ["--host=tcp://:2376"]

    result = imported(a=[docker])

    pool, pod = result.fleet.pools["linux.docker"], pod_of(result, "linux.docker")
    assert (pool.container_mode, pool.allow.privileged) == ("none", True)
    assert pod["spec"]["initContainers"][1]["args"] == ["--host=tcp://:2376"]
    assert "now 'own-dind'" in said(result, "changed")


def test_an_image_with_its_own_entry_point_gets_no_command():
    result = imported(a=[values(name, {"command": None}) for name in ("linux", "other")])

    assert "command" not in pod_of(result)["spec"]["containers"][0]


@pytest.mark.parametrize(
    ("resources", "mode", "size", "words"),
    [
        ({"requests": {"cpu": 1, "memory": "1Gi"}, "limits": {"cpu": "4.0"}}, None, 4, "differed"),
        ({}, None, 2, "a guess"),
        ({"limits": SIZE}, "kubernetes", 8, "now has the runner's"),
        ({"limits": SIZE}, "kubernetes-novolume", 2, "a guess"),
    ],
)
def test_a_size_that_cannot_be_kept_is_reported(resources, mode, size, words):
    result = imported(a=[values(runner={"resources": resources}, containerMode={"type": mode})])

    assert result.fleet.pools["linux"].resources["cpu"] == size * 1000
    assert words in said(result, "changed") + said(result, "to_do")


@pytest.mark.parametrize("holds_the_hooks", [False, True])
@pytest.mark.parametrize("given", [False, True])
def test_the_hook_template_becomes_the_jobs_pod(given, holds_the_hooks):
    env = [{"name": "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE", "value": "/t/pod.yaml"}]
    env += [{"name": "ACTIONS_RUNNER_CONTAINER_HOOKS", "value": "/t/own.js"}] * holds_the_hooks
    volume = {"name": "t", "configMap": {"name": "m", "items": [{"key": "k", "path": "pod.yaml"}]}}
    runner = {"env": env, "volumeMounts": [{"name": "t", "mountPath": "/t"}]}
    job = "spec: {schedulerName: own, containers: [{name: $job, resources: {limits: {cpu: 48}}}]}"
    config_map = {"kind": "ConfigMap", "metadata": {"name": "m"}, "data": {"k": job}}
    mode = {"type": "kubernetes-novolume"}

    result = imported(
        a=[
            values("linux", runner, {"volumes": [volume]}, containerMode=mode),
            *[config_map] * given,
        ]
    )

    pod = pod_of(result)
    spec = json.loads(pod["metadata"]["annotations"][JOB_POD_KEY])["spec"]
    found = spec.get("schedulerName"), spec["containers"][0]["resources"]["limits"]["cpu"]
    assert found == (("own", "48") if given else (None, "2"))
    assert ("import its ConfigMap" in said(result, "left_out")) != given
    assert (volume in pod["spec"]["volumes"]) == holds_the_hooks


# Put together here, so that no scanner takes this file for a leak.
TOKEN = "ghp_" + "s3cr3t" * 6
KEY = "-----BEGIN " + "RSA PRIVATE KEY-----\ns3cr3t\n-----END RSA PRIVATE KEY-----"


def test_no_secret_is_copied_or_quoted():
    secret = {"DB_PASSWORD": "s3cr3t", "GH": TOKEN, "PEM": KEY, "https_proxy": "http://u:s3cr3t@p"}
    plain = {"TOKEN_FILE": "t.txt", "SSH_KEY": "/keys/id", "MONKEY": "1x", "USE_TOKEN": "true"}
    plain |= {"TOKENIZERS_PARALLELISM": "off", "MAX_NEW_TOKENS": "4096"}
    env = [{"name": name, "value": value} for name, value in (secret | plain).items()]
    args = [
        "--token",
        "s3cr3t",
        "--password=s3cr3t",
        "curl -H 'Authorization: Bearer s3cr3t'",
        "-v",
    ]
    given = values(runner={"env": env, "args": args}, githubConfigSecret={"github_token": TOKEN})
    given["proxy"] = {"https": {"url": "http://u:s3cr3t@p"}}
    given["template"]["metadata"] = {"annotations": {"x/api-key": "s3cr3t", "x/secret-name": "n"}}
    refused = values("other", githubConfigUrl=f"https://{TOKEN}@github.com/example-org")

    result = imported(a=[given, refused, {"kind": "Secret", "stringData": {"t": TOKEN}}])

    assert "s3cr3t" not in result.text + str(result.notes)
    runner = pod_of(result)["spec"]["containers"][0]
    assert {e["name"]: e["value"] for e in runner["env"] if "value" in e} == plain
    assert runner["env"][0]["valueFrom"]["secretKeyRef"] == {
        "name": "linux-env",
        "key": "DB_PASSWORD",
    }
    assert (runner["args"][:2], runner["args"][-1]) == (["--token", "REDACTED"], "-v")
    assert "'linux-env': DB_PASSWORD, GH, PEM, https_proxy." in said(result, "left_out")
    assert pod_of(result)["metadata"]["annotations"]["x/secret-name"] == "n"
    assert violations(result.fleet) == []


def test_a_pod_of_ones_own_that_took_jobs_without_a_container_still_does():
    env = [
        {"name": "ACTIONS_RUNNER_CONTAINER_HOOKS", "value": "/home/runner/k8s-novolume/index.js"},
        {
            "name": "ACTIONS_RUNNER_POD_NAME",
            "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}},
        },
    ]
    charts = values("other", containerMode={"type": "kubernetes-novolume"})

    result = imported(a=[values(runner={"env": env}), charts])

    path = "/spec/containers/runner/env/ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER/value"
    assert [leaves(pod_of(result, pool))[path] for pool in ("linux", "other")] == ["false", "true"]


@pytest.mark.parametrize(
    ("account", "kept"), [("s3-kube-mode", True), ("linux-gha-rs-kube-mode", False)]
)
def test_only_the_charts_service_account_is_replaced(account, kept):
    result = imported(a=[values(spec={"serviceAccountName": account})])

    assert pod_of(result)["spec"]["serviceAccountName"] == (account if kept else "runner")


def test_an_older_charts_account_settings_are_reported():
    mode = {"type": "kubernetes", "kubernetesModeServiceAccount": {"annotations": {"role": "x"}}}

    result = imported(a=[values(containerMode=mode)])

    assert "kubernetesModeServiceAccount" in said(result, "left_out")


@pytest.mark.parametrize(("namespace", "cpus"), [("two", 48), ("", 2)])
def test_another_namespaces_hook_template_is_not_taken(namespace, cpus):
    env = [{"name": "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE", "value": "/t/k"}]
    runner = {"env": env, "volumeMounts": [{"name": "t", "mountPath": "/t"}]}
    spec = {"volumes": [{"name": "t", "configMap": {"name": "m"}}]}
    job = "spec: {containers: [{name: $job, resources: {limits: {cpu: N}}}]}"
    maps = [
        {"kind": "ConfigMap", "metadata": {"name": "m", "namespace": where}}
        | {"data": {"k": job.replace("N", size)}}
        for where, size in (("one", "4"), ("two", "48"))
    ]
    keys = {"containerMode": {"type": "kubernetes-novolume"}, "namespaceOverride": namespace}

    result = imported(a=[values("linux", runner, spec, **keys), *maps])

    assert result.fleet.pools["linux"].resources["cpu"] == cpus * 1000
    assert ("hook template" in said(result, "left_out")) == (not namespace)
