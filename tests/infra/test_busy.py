"""Asking a real API server for its busy runners."""

import json
import sys

import pytest

from autoscaler.infra import busy
from autoscaler.infra.changes import changes_in
from autoscaler.infra.layers import Layer
from autoscaler.model.clusters import ClusterError
from autoscaler.model.objects import ARC_API_VERSION
from tests.infra.rig import Keyboard, toy
from tests.support.control_plane import fresh_namespace

RUNNERS = f"/apis/{ARC_API_VERSION}/ephemeralrunners"


@pytest.fixture
def add_runner(plane):
    """Clears the shared server first, since the question is about every namespace."""
    namespace = fresh_namespace()
    path = f"/apis/{ARC_API_VERSION}/namespaces/{namespace}/ephemeralrunners"
    plane.call("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})

    def idle_all():
        for item in plane.call("GET", RUNNERS)["items"]:
            at = "{namespace}/ephemeralrunners/{name}/status".format(**item["metadata"])
            url = f"/apis/{ARC_API_VERSION}/namespaces/{at}"
            headers = {"Content-Type": "application/merge-patch+json"}
            plane.http.patch(url, json={"status": {"jobId": None}}, headers=headers)

    def add(name, **status):
        spec = {"githubConfigUrl": "https://x.invalid", "githubConfigSecret": "x"}
        runner = {"apiVersion": ARC_API_VERSION, "kind": "EphemeralRunner"}
        runner |= {"metadata": {"name": name}, "spec": spec | {"runnerScaleSetId": 1}}
        plane.call("POST", path, runner)
        plane.call("PATCH", f"{path}/{name}/status", {"status": status})

    idle_all()
    add.jobs_end = idle_all
    yield add
    plane.call("DELETE", path)


def direct(plane):
    return {"host": plane.url, "cluster_ca_certificate": plane.ca.read_text()}


@pytest.mark.heavy
def test_busy_runners_are_found_by_every_kind_of_access(
    planes, plane, add_runner, tmp_path, monkeypatch
):
    add_runner("idle", phase="Running")
    add_runner("over", phase="Succeeded", jobId="1")
    add_runner("working", phase="Running", jobId="2")
    monkeypatch.setattr(busy, "_PAGE", 2)
    plugin = {
        "api_version": "client.authentication.k8s.io/v1beta1",
        "command": sys.executable,
        "args": ["-c", "import os; print(os.environ['ANSWER'])"],
        "env": {"ANSWER": json.dumps({"status": {"token": planes.token}})},
    }

    for access in (
        direct(plane) | {"token": planes.token},
        direct(plane) | {"exec": plugin},
        {"config_paths": [str(plane.kubeconfig)], "config_context": "admin"},
    ):
        assert busy.busy_runners(access, tmp_path) == ["working"]
    with pytest.raises(ClusterError, match="401"):
        busy.busy_runners(direct(plane) | {"token": "wrong"}, tmp_path)
    monkeypatch.setattr(busy, "_RUNNERS", "/apis/not.installed/v1/ephemeralrunners")
    assert busy.busy_runners(access, tmp_path) == []
    assert list(tmp_path.iterdir()) == []


@pytest.mark.heavy
def test_nothing_is_taken_from_under_a_job(project, planes, plane, add_runner):
    settings = {"access": direct(plane) | {"token": planes.token}}
    project.write({"a": toy(settings=settings)})
    project.must("apply --yes --layer network --layer cluster")

    project.write({"a": toy("large", settings=settings)})
    job_starts = Keyboard("yes\n", lambda: add_runner("working", phase="Running", jobId="1"))
    late = project.run("apply --layer cluster", job_starts)
    assert (late.code, "This destroys 1 resource." in late.err) == (2, True)
    assert 'will not replace terraform_data.node_pool["cpu"]: a has a busy runner' in late.err

    refused = project.run("destroy --yes --force")
    assert (refused.code, "autoscaler cluster drain a" in refused.err) == (2, True)

    project.write({"a": toy(settings=settings, cluster={"firewall": "shut"})})
    assert project.must("apply --yes --layer cluster --json").statuses == {"a/cluster": "applied"}

    add_runner.jobs_end()
    assert set(project.must("destroy --yes --json").statuses.values()) == {"destroyed"}


@pytest.mark.parametrize(
    ("layer", "kind", "actions", "ends_jobs"),
    [
        ("cluster", "aws_eks_cluster", ["delete", "create"], True),
        ("cluster", "aws_eks_node_group", ["create", "delete"], True),
        ("cluster", "aws_autoscaling_group", ["delete"], True),
        ("cluster", "google_container_node_pool", ["delete"], True),
        ("cluster", "azurerm_kubernetes_cluster", ["delete"], True),
        ("cluster", "azurerm_kubernetes_cluster_node_pool", ["delete"], True),
        ("network", "aws_nat_gateway", ["delete"], True),
        ("cluster", "aws_eks_node_group", ["update"], False),
        ("cluster", "aws_eks_access_entry", ["delete"], False),
        ("platform", "kubernetes_cluster_role_v1", ["delete"], False),
    ],
)
def test_which_changes_end_jobs(layer, kind, actions, ends_jobs):
    resource = {"address": f"module.layer.{kind}.this", "type": kind, "name": "this"}
    plan = {"resource_changes": [resource | {"mode": "managed", "change": {"actions": actions}}]}

    assert [change.ends_jobs for change in changes_in(plan, Layer(layer))] == [ends_jobs]
