"""What every provider must do. An installed one is tested too: select it with `-k NAME`."""

import json
import re
from dataclasses import replace

import pytest

from autoscaler import UserError
from autoscaler.manifests.templates import Templates
from autoscaler.providers.registry import load_provider, provider_names
from autoscaler.providers.sites import site_of
from tests.support.fleets import GPU, make_fleet
from tests.support.tofu import configuration

OUTPUTS = {
    "network": {"id", "cidr", "private_subnet_ids", "egress_ips", "details"},
    "cluster": {
        *("name", "endpoint", "ca_certificate", "access"),
        *("oidc_issuer", "artifact_bucket", "image_mirrors", "charts"),
    },
}


@pytest.fixture(params=provider_names())
def name(request):
    return request.param


@pytest.fixture
def provider(name):
    return load_provider(name)


@pytest.fixture
def fleet(name, provider):
    """Its example, with a pool for each of the example's node pools."""
    node_pools = provider.example.get("node_pools", {})
    pools = {
        pool: {"resources": {"cpu": 1, GPU: nodes["machines"].get("gpus", 0)}}
        for pool, nodes in node_pools.items()
    }
    offers = {pool: {"node_pool": pool} for pool in node_pools} or {"cpu": {}}
    entry = {"provider": name, "pools": offers, **provider.example}
    return make_fleet({"Lab_1.east": entry}, pools, infra={"allowed_cidrs": "192.0.2.0/24"})


@pytest.fixture
def site(fleet):
    return site_of(fleet, "Lab_1.east")


@pytest.fixture
def layers(provider, site):
    modules = {"network": provider.network(site), "cluster": provider.cluster(site)}
    return {layer: module for layer, module in modules.items() if module}


def test_its_layers_have_the_same_outputs_as_every_other_clouds(layers):
    for layer, module in layers.items():
        assert configuration(module.folder)["outputs"].keys() == OUTPUTS[layer]


def test_only_the_way_in_is_sensitive(layers):
    outputs = [item for m in layers.values() for item in configuration(m.folder)["outputs"].items()]

    assert [name for name, output in outputs if output.get("sensitive")] == ["access"]


def test_it_gives_every_variable_that_is_required_and_no_other(layers):
    for layer, module in layers.items():
        declared = configuration(module.folder)["variables"]
        from_below = {"network"} & layers.keys() if layer == "cluster" else set()

        given = module.variables.keys() | from_below

        assert {name for name, v in declared.items() if v.get("required")} <= given
        assert given <= declared.keys()


def test_its_variables_and_outputs_are_described(layers):
    for module in layers.values():
        parts = configuration(module.folder)
        assert all(v.get("description") and "type" in v for v in parts["variables"].values())
        assert all(output.get("description") for output in parts["outputs"].values())


def test_its_answers_are_plain_data_and_the_same_each_time(provider, site, layers):
    again = type(provider)()

    assert (again.network(site), again.cluster(site)) == (layers.get("network"), layers["cluster"])
    for module in layers.values():
        assert json.dumps([module.variables, [p.settings for p in module.plugins.values()]])
        assert all(re.fullmatch(r"[\w./-]+/[\w-]+", p.source) for p in module.plugins.values())


def test_all_that_it_builds_is_tagged_for_the_bill(site, layers):
    for module in layers.values():
        if configuration(module.folder).get("resources") and site.node_groups:
            assert "autoscaler-cluster" in json.dumps(module.variables)


def test_a_missing_setting_is_a_users_error_that_names_it(provider, site):
    for key in site.settings:
        poorer = replace(site, settings={k: v for k, v in site.settings.items() if k != key})
        try:
            provider.network(poorer), provider.cluster(poorer)
        except UserError as error:
            assert f"clusters.Lab_1.east.infra.settings.{key}" in str(error)  # noqa: PT017
    with pytest.raises(UserError, match=r"infra\.settings\.nonsense"):
        provider.check_settings(replace(site, settings={"nonsense": 1}))


def test_each_runner_fits_the_nodes_of_its_own_group_and_of_no_other(fleet, provider, site):
    for pool in site.node_groups:
        pod = Templates(fleet, site.name, pool).pod_template()["template"]["spec"]
        borne = {(toleration["key"], toleration["effect"]) for toleration in pod["tolerations"]}

        fitting = [
            name
            for name, group in site.node_groups.items()
            if pod["nodeSelector"].items() <= {**group.labels, "kubernetes.io/os": "linux"}.items()
            and borne
            >= {(t.key, t.effect) for t in (*group.taints, *provider.imposed_taints(group))}
        ]

        assert fitting == [pool]
