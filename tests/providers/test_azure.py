"""What the Azure provider builds, refuses and warns of."""

from ipaddress import ip_network

import pytest

from autoscaler import UserError
from autoscaler.manifests.guards.ranges import PRIVATE
from autoscaler.manifests.templates import Templates
from autoscaler.providers.azure import Azure
from autoscaler.providers.modules import MODULES
from autoscaler.providers.sites import site_of
from tests.support.fleets import make_fleet
from tests.support.tofu import configuration

SUBSCRIPTION = "0000000a-0000-0000-0000-000000000000"
GROUP = "0000000b-0000-0000-0000-000000000000"
ARM = {"types": "Standard_D16ps_v6", "arch": "arm64"}
T4 = {"types": "Standard_NC16as_T4_v3", "gpus": 1}


def fleet_with(machines=(), settings=(), allowed="203.0.113.0/24", **entry):
    machines = {"types": "Standard_D16s_v5", "max_nodes": 5, **dict(machines)}
    settings = {"subscription_id": SUBSCRIPTION, "admin_object_ids": [GROUP], **dict(settings)}
    usual = {
        "provider": "azure",
        "region": "westus2",
        "infra": {"settings": settings},
        "pools": {"cpu": {"node_pool": "n"}},
        "node_pools": {"n": {"machines": machines}},
    }
    return make_fleet({"west": usual | entry}, infra={"allowed_cidrs": allowed})


def site_with(**changes):
    return site_of(fleet_with(**changes), "west")


def variables_with(**changes):
    return Azure().cluster(site_with(**changes)).variables


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"region": "West US 2"}, "region"),
        ({"region": "usgovvirginia"}, "region"),
        ({"settings": {"subscription_id": "Pay-As-You-Go"}}, "infra.settings.subscription_id"),
        ({"settings": {"admin_object_ids": ["ci-admins"]}}, "infra.settings.admin_object_ids"),
        ({"billing_tags": {"example.com/team": "ci"}}, "billing_tags"),
        ({"node_selector": {"agentpool": "big"}}, "node_pools.n"),
    ],
)
def test_an_entry_that_azure_would_refuse_is_refused_by_its_key(changes, key):
    with pytest.raises(UserError, match=f"^clusters.west.{key}: "):
        variables_with(**changes)


@pytest.mark.parametrize(
    ("machines", "key"),
    [
        ({"types": ["Standard_D16s_v5", "Standard_D16as_v5"]}, "types"),
        ({"types": "m7i.4xlarge"}, "types"),
        ({"types": "Standard_D16ps_v6"}, "arch"),
        ({"arch": "arm64"}, "arch"),
        ({"gpus": 1}, "gpus"),
        ({"max_nodes": 1001}, "max_nodes"),
        ({"disk_gib": 29}, "disk_gib"),
        ({"disk_gib": 2049}, "disk_gib"),
        ({"zones": "eastus-1"}, "zones"),
    ],
)
def test_machines_that_aks_cannot_build_are_refused_by_their_key(machines, key):
    with pytest.raises(UserError, match=f"^clusters.west.node_pools.n.machines.{key}: "):
        variables_with(machines=machines)


@pytest.mark.parametrize(
    "machines",
    [
        {"types": "Standard_DS3_v2"},
        {"types": "Standard_E32-16ads_v5"},
        {"types": "Standard_D3_v2_Promo"},
        {"types": "Standard_D8plds_v5", "arch": "arm64"},
        {"types": "Standard_NC24ads_A100_v4", "gpus": 1},
        {"types": "Standard_ND96isr_H100_v5", "gpus": 8},
    ],
)
def test_real_sizes_are_understood(machines):
    nodes = variables_with(machines=machines)["node_pools"]["n"]

    assert list(nodes["machine_types"]) == [machines["types"]]


def test_a_zone_is_its_number_or_its_label():
    nodes = variables_with(machines={"zones": [1, "westus2-3"]})["node_pools"]["n"]

    assert nodes["zones"] == ["1", "3"]


def test_ids_are_taken_as_people_paste_them():
    settings = {"subscription_id": f" {SUBSCRIPTION.upper()}", "admin_object_ids": GROUP.upper()}
    site = site_with(settings=settings)

    assert Azure().cluster(site).variables["admin_object_ids"] == [GROUP]
    for module in (Azure().network(site), Azure().cluster(site)):
        assert module.plugins["azurerm"].settings["subscription_id"] == SUBSCRIPTION


def test_ranges_that_aks_cannot_use_are_left_out_with_a_note():
    site = site_with(allowed=["10.1.0.0/16", "203.0.113.7", "2001:db8::/32"])

    assert Azure().cluster(site).variables["allowed_cidrs"] == ["203.0.113.7/32"]
    (note,) = Azure().notes(site)
    assert "10.1.0.0/16, 2001:db8::/32" in note


def test_the_api_server_is_never_opened_to_everyone():
    with pytest.raises(UserError, match=r"infra\.allowed_cidrs"):
        variables_with(allowed="0.0.0.0/0")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"allowed": []}, "only a private address"),
        ({"machines": T4}, "gpu_device_plugin"),
        ({"settings": {"admin_object_ids": []}}, "admin_object_ids"),
    ],
)
def test_what_would_surprise_is_noted(changes, words):
    (note,) = Azure().notes(site_with(**changes))

    assert words in note


def test_nothing_else_is():
    assert not Azure().notes(site_with(machines=T4, gpu_device_plugin=True))
    assert not Azure().notes(site_with(machines=ARM))


@pytest.mark.parametrize("spot", [True, False])
def test_only_spot_runners_tolerate_spot_nodes(spot):
    template = Templates(fleet_with(machines={"spot": spot}), "west", "cpu").pod_template()

    keys = [toleration["key"] for toleration in template["template"]["spec"]["tolerations"]]
    assert ("kubernetes.azure.com/scalesetpriority" in keys) == spot


@pytest.mark.parametrize(
    ("layer", "name"), [("network", "cidr"), ("cluster", "pod_cidr"), ("cluster", "service_cidr")]
)
def test_the_runners_network_policy_takes_each_default_range_for_private(layer, name):
    block = ip_network(configuration(MODULES / "azure" / layer)["variables"][name]["default"])

    assert any(block.subnet_of(private) for private in PRIVATE if private.version == 4)
