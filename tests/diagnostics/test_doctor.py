"""`doctor` reports each fault of an installation, with its fix."""

import json
from dataclasses import replace
from functools import partial

import pytest

from autoscaler.diagnostics.cluster_checks import check_cluster
from autoscaler.diagnostics.doctor import run_checks
from autoscaler.diagnostics.github_checks import check_github
from autoscaler.fleet.addresses import parse_scope
from autoscaler.github.actions import Actions
from autoscaler.github.rest import Rest
from autoscaler.manifests import cluster_manifests
from autoscaler.sandbox.github.tokens import Tokens
from autoscaler.service.config.settings import Environment
from tests.support.control_plane import fresh_namespace, install_controller, write_kubeconfig
from tests.support.fleets import make_fleet

POOLS = {
    "cpu": {},
    "docker": {"container_mode": "dind"},
    "shared": {"container_mode": "kubernetes", "reserve": True},
}


def findings(checks):
    assert all(check.fix for check in checks if check.result != "ok")
    return {c.name: f"{c.result}: {c.detail} {c.fix}" for c in checks if c.result != "ok"}


@pytest.fixture
def cluster(plane, tmp_path):
    spec = {"namespace": fresh_namespace(), "arc": {"namespace": fresh_namespace()}}
    plane.kubectl("create", "namespace", spec["arc"]["namespace"])
    user = plane.install(make_fleet({"a": spec}, POOLS), "a")
    install_controller(plane, spec["arc"]["namespace"])
    write_kubeconfig(tmp_path / "kubeconfig", {"a": (plane, user)})
    return spec


async def test_a_sound_fleet_passes_and_nothing_is_changed(
    cluster, github, valkey, tmp_path, monkeypatch
):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    fleet = make_fleet(
        {"a": cluster}, POOLS, github={"url": github.url}, hub={"url": "https://ci.example"}
    )
    variables = {
        "AUTOSCALER_WEBHOOK_SECRET": "s",
        "AUTOSCALER_REDIS_URL": valkey.url,
        "AUTOSCALER_GITHUB_APP_ID": github.tokens.app.app_id,
        "AUTOSCALER_GITHUB_APP_PRIVATE_KEY": github.tokens.app.private_key,
    }

    checks = await run_checks(
        fleet, Environment(variables), partial(cluster_manifests, fleet), lambda done, total: None
    )

    assert findings(checks) == {}
    assert {check.subject for check in checks} == {"service", "Redis", "GitHub", "cluster a"}
    assert (github.world.scale_sets, valkey.client.dbsize()) == ({}, 0)


async def test_with_nothing_set_up_every_subject_fails_with_a_fix(valkey):
    valkey.kill()

    checks = await run_checks(
        make_fleet(),
        Environment({"AUTOSCALER_REDIS_URL": valkey.url}),
        lambda name: [],
        lambda done, total: None,
    )

    assert findings(checks).keys() == {"hub", "webhook secret", "server", "authentication", "reach"}


@pytest.mark.parametrize(
    ("damage", "name", "words"),
    [
        ("delete podtemplate cpu", "template cpu", "failed: missing"),
        ("delete rolebinding arc-controller", "ARC's RBAC", "may not manage pods"),
        (
            "patch role autoscaler --type=json -p "
            + json.dumps([{"op": "remove", "path": "/rules/1"}], separators=(",", ":")),
            "RBAC",
            "may not patch ephemeralrunners/status",
        ),
        ({"version": "0.13.1"}, "ARC version", "warning: ARC 0.13.1"),
        ({"up": 0}, "ARC version", "not running"),
        ({"account": "other"}, "ARC's RBAC", "arc.service_account to other"),
        (
            [{"resources": {"cpu": 4}}],
            "template cpu",
            "containers[0].resources.requests.cpu differs",
        ),
    ],
)
async def test_each_fault_of_a_cluster_is_found(plane, cluster, tmp_path, damage, name, words):
    fleet = make_fleet({"a": cluster}, {"cpu": damage[0] if isinstance(damage, list) else {}})
    if isinstance(damage, str):
        plane.kubectl("--namespace", cluster["namespace"], *damage.split())
    elif isinstance(damage, dict):
        install_controller(plane, cluster["arc"]["namespace"], **damage)

    found = findings(
        [
            c
            async for c in check_cluster(
                fleet, "a", cluster_manifests(fleet, "a"), str(tmp_path / "kubeconfig")
            )
        ]
    )

    assert found.keys() == {name}
    assert words in found[name]


async def test_a_cluster_without_arc_is_found(planes, tmp_path):
    plane, fleet = planes.get(3)[2], make_fleet({"a": {"namespace": fresh_namespace()}})
    kubeconfig = write_kubeconfig(
        tmp_path / "kubeconfig", {"a": (plane, plane.install(fleet, "a"))}
    )
    plane.kubectl("delete", "crd", "ephemeralrunners.actions.github.com")
    try:
        found = findings(
            [
                check
                async for check in check_cluster(
                    fleet, "a", cluster_manifests(fleet, "a"), kubeconfig
                )
            ]
        )
    finally:
        plane.install_crds()

    assert found.keys() == {"CRD", "ARC version"}


@pytest.mark.parametrize(
    ("fault", "name", "words"),
    [
        ("wrong key", "authentication", "private key"),
        ("organization_self_hosted_runners", "authentication", "Self-hosted runners: write"),
        ("actions", "permissions", "Actions: read"),
        ("no group", "runner group", "Create the group"),
        ("old labels", "scale set cpu", "lacks the labels extra and still has the labels old"),
        ("outage", "authentication", "this machine reaches"),
    ],
)
async def test_each_fault_at_github_is_found(github, fault, name, words):
    group = "absent" if fault == "no group" else "Default"
    fleet = make_fleet(pools={"cpu": {"labels": ["extra"]}}, github={"runner_group": group})
    github.rest.app_permissions.pop(fault, None)
    github.quirks.outage_status = 503 if fault == "outage" else None
    if fault == "old labels":
        github.world.create_scale_set("cpu", 1, ["cpu", "old"])
    scope = replace(parse_scope(github.url), hosted=True)
    actions = Actions(Rest(scope, (Tokens() if fault == "wrong key" else github.tokens).app))

    found = findings([check async for check in check_github(fleet, None, actions)])
    await actions.close()

    assert found.keys() == {name}
    assert words in found[name]
