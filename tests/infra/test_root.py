"""The root modules, as real OpenTofu reads them."""

import json
import sys

import pytest

from autoscaler.fleet import check_fleet
from autoscaler.infra.escaping import literal
from autoscaler.infra.layer_inputs import advice, layer_inputs_of, layout_of
from autoscaler.infra.layers import LayerSelection, build_waves
from autoscaler.infra.root import ACCESS, Interface, layer_root
from autoscaler.infra.stack import Stack
from autoscaler.infra.tofu import Tofu
from tests.support.fleets import make_fleet
from tests.support.programs import ROOT

ASKS_THE_CLUSTER = """
terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
    helm       = { source = "hashicorp/helm" }
  }
}
data "kubernetes_namespace_v1" "default" {
  metadata { name = "default" }
}
data "helm_template" "chart" {
  name     = "x"
  chart    = "${path.module}/chart"
  validate = true
}
output "uid" { value = data.kubernetes_namespace_v1.default.metadata[0].uid }
"""


def test_text_stays_text(project, tmp_path):
    texts = ["${x}", "$${x}", "$$${x}", "%{ if x }", "%%{", "$%{", "${", '"${"}\\', "$", "{}"]
    value = {text: [text] for text in texts}
    stack = Stack(Tofu(120, {}), tmp_path / "root", {"output": {"o": {"value": literal(value)}}})

    stack.plan({})

    assert stack.saved_plan()["output_changes"]["o"]["after"] == value


@pytest.mark.heavy
def test_both_providers_sign_in_with_an_exec_plugin(project, planes, plane, tmp_path):
    """As on the clouds."""
    module, tofu = tmp_path / "module", Tofu(120, {})
    (module / "chart").mkdir(parents=True)
    (module / "main.tf").write_text(ASKS_THE_CLUSTER)
    (module / "chart/Chart.yaml").write_text("{apiVersion: v2, name: x, version: 1.0.0}")
    version = "client.authentication.k8s.io/v1beta1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": planes.token}}
    plugin = {
        "api_version": version,
        "command": sys.executable,
        "args": ["-c", "import os; print(os.environ['ANSWER'])"],
        "env": {"ANSWER": json.dumps(answer)},
    }
    access = {"host": plane.url, "cluster_ca_certificate": plane.ca.read_text(), "exec": plugin}
    root = layer_root({}, Interface.parse(tofu.interface(tmp_path, module)), [], {}, signs_in=True)
    stack = Stack(tofu, tmp_path / "root", root, module)

    shown = stack.plan({ACCESS: access | {"token": None, "config_paths": None}})

    assert plane.call("GET", "/api/v1/namespaces/default")["metadata"]["uid"] in shown


def test_the_example_fits_the_real_modules(project, tmp_path):
    path = ROOT / "examples/infra/fleet.yaml"
    report, tofu = check_fleet(path.read_bytes(), str(path)), Tofu(120, {})
    fleet = report.require()
    units = [
        step.unit
        for wave in build_waves(layout_of(fleet, LayerSelection()), LayerSelection())
        for step in wave
    ]

    assert report.problems == ()
    assert {cluster.provider for cluster in fleet.clusters.values()} == {
        "aws",
        "gcp",
        "azure",
        "byo",
    }
    for layer_inputs in (layer_inputs_of(fleet, unit) for unit in units):
        shown = tofu.interface(tmp_path, layer_inputs.module.folder)
        layer_inputs.check(Interface.parse(shown))
        variables = shown["root_module"]["variables"]
        assert {
            name for name in variables if variables[name].get("required")
        } <= layer_inputs.inputs


def test_remote_state_without_encryption_is_warned_of():
    def warnings(**state):
        fleet = make_fleet(infra={"state": state})
        return [
            note
            for note in advice(fleet, layout_of(fleet, LayerSelection()))
            if "unencrypted" in note
        ]

    assert len(warnings(backend="gcs", config={"bucket": "b"})) == 1
    assert warnings(backend="gcs", config={"bucket": "b"}, key_provider="gcp_kms") == []
    assert warnings() == []
