"""`doctor` on a real API server that has stock scale sets."""

from functools import partial

import pytest

from autoscaler.diagnostics.doctor import run_checks
from autoscaler.manifests import cluster_manifests
from autoscaler.manifests.manifest import manifest
from autoscaler.model.objects import ARC_API_VERSION
from autoscaler.service.config.settings import Environment
from tests.support.control_plane import fresh_namespace, write_kubeconfig
from tests.support.fleets import make_fleet

RBAC = "rbac.authorization.k8s.io"


class Scene:
    def __init__(self, plane, github, kubeconfig):
        self.plane, self.github, self.namespace = plane, github, fresh_namespace()
        plane.kubectl("create", "namespace", self.namespace)
        cluster = {"namespace": fresh_namespace(), "arc": {"namespace": self.namespace}}
        self.fleet = make_fleet({"a": cluster}, github={"url": github.url})
        write_kubeconfig(kubeconfig, {"a": (plane, plane.install(self.fleet, "a"))})
        self.our_id = github.world.create_scale_set("cpu", 1, ["cpu"]).id

    def allow_listing_everywhere(self):
        rule = {"apiGroups": ["actions.github.com"], "resources": ["autoscalingrunnersets"]}
        account = {"kind": "ServiceAccount", "namespace": "autoscaler-system", "name": "autoscaler"}
        role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "stock-sets"}
        self.plane.apply(
            [
                manifest(f"{RBAC}/v1", "ClusterRole", "stock-sets")
                | {"rules": [rule | {"verbs": ["list"]}]},
                manifest(f"{RBAC}/v1", "ClusterRoleBinding", "stock-sets")
                | {"roleRef": role, "subjects": [account]},
            ]
        )

    def add(self, kind, name, spec, annotations=None):
        head = manifest(ARC_API_VERSION, kind, name, self.namespace, annotations=annotations)
        self.plane.apply([head | {"spec": {"githubConfigUrl": self.github.url} | spec}])

    async def checks(self):
        app = self.github.tokens.app
        variables = {
            "AUTOSCALER_GITHUB_APP_ID": app.app_id,
            "AUTOSCALER_GITHUB_APP_PRIVATE_KEY": app.private_key,
        }
        rendered = partial(cluster_manifests, self.fleet)
        checks = await run_checks(self.fleet, Environment(variables), rendered, lambda *_: None)
        stock = (check for check in checks if check.name.startswith("stock scale set"))
        return {check.name.rpartition("/")[2]: check for check in stock}


@pytest.fixture
def scene(plane, github, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    scene = Scene(plane, github, tmp_path / "kubeconfig")
    yield scene
    plane.kubectl("delete", "clusterrolebinding", "stock-sets", "--ignore-not-found")
    plane.kubectl("delete", "autoscalingrunnersets", "--all", f"--namespace={scene.namespace}")


async def test_sets_that_are_ours_by_name_or_id_fail_and_lookalikes_do_not(scene):
    scene.allow_listing_everywhere()
    add, ours = partial(scene.add, "AutoscalingRunnerSet"), str(scene.our_id)
    add("other-group", {"runnerScaleSetName": "cpu", "runnerGroup": "stock"})
    add("other-name", {"runnerScaleSetLabels": ["cpu"]}, {"runner-scale-set-id": "7"})
    elsewhere = {"runnerScaleSetName": "cpu", "githubConfigUrl": "https://github.com/other-org"}
    add("other-owner", elsewhere, {"runner-scale-set-id": ours})
    add("no-owner", {"runnerScaleSetName": "cpu", "githubConfigUrl": "nonsense"})
    assert [check.result for check in (await scene.checks()).values()] == ["ok"]

    add("cpu", {})
    add("spelt-otherwise", {"runnerScaleSetName": "CPU", "runnerGroup": "default"})
    add("by-id", {"runnerGroup": "stock"}, {"runner-scale-set-id": ours})
    noted = {"runner-group-name": "Default", "runner-scale-set-name": "cpu"}
    add("moving", {"runnerGroup": "x"}, {f"actions.github.com/{k}": v for k, v in noted.items()})
    checks = await scene.checks()

    failed = dict.fromkeys(("by-id", "cpu", "moving", "spelt-otherwise"), "failed")
    assert {name: check.result for name, check in checks.items()} == failed
    assert f"holds the id {ours}, which is pool cpu's" in checks["by-id"].detail
    assert "another runner_group" in checks["cpu"].fix


async def test_with_the_rendered_rights_listeners_tell_and_with_none_it_says_so(scene):
    owner = {"autoscalingRunnerSetNamespace": "runners", "autoscalingRunnerSetName": "old"}
    scene.add("AutoscalingListener", "old", owner | {"runnerScaleSetId": scene.our_id + 1})
    (check,) = (await scene.checks()).values()
    assert (check.result, "to check the rest" in check.detail) == ("ok", True)

    scene.add("AutoscalingListener", "old", owner | {"runnerScaleSetId": scene.our_id})
    (check,) = (await scene.checks()).values()
    assert (check.name, check.result) == ("stock scale set runners/old", "failed")

    scene.plane.kubectl("delete", "rolebinding", "autoscaler-doctor", "-n", scene.namespace)
    (check,) = (await scene.checks()).values()
    assert (check.result, check.detail[:11]) == ("warning", "not checked")
