"""Converting a cluster's entry into the Site that its provider receives."""

import pytest

from autoscaler import UserError
from autoscaler.gitops.addons.nodes import tolerations
from autoscaler.manifests.templates import Templates
from autoscaler.providers.nodes import NODE_POOL_KEY
from autoscaler.providers.sites import site_of
from tests.support.fleets import GPU, make_fleet

MACHINES = {"types": "m7i.2xlarge", "max_nodes": 5}


def fleet_with(pools=None, offer=None, nodes=None, **cluster):
    pools = pools or {"cpu": {}}
    entry = {
        "provider": "aws",
        "region": "us-east-1",
        "node_pools": {"Big.x86": {"machines": MACHINES} if nodes is None else nodes},
        "pools": dict.fromkeys(pools, {"node_pool": "Big.x86"} if offer is None else offer),
    }
    return make_fleet({"a": entry | cluster}, pools)


def test_nodes_get_every_label_that_is_selected_and_that_nobody_else_sets():
    given = {"kubernetes.io/arch": "amd64", "topology.k8s.aws/zone-id": "use1-az1"}
    fleet = fleet_with(
        {"cpu": {"node_selector": {"pool": "yes", **given}}},
        {"node_pool": "Big.x86", "node_selector": {"offer": "yes"}},
        node_selector={"cluster": "yes"},
    )

    [(name, group)] = site_of(fleet, "a").node_groups.items()

    assert group.labels == {NODE_POOL_KEY: name, "cluster": "yes", "pool": "yes", "offer": "yes"}


def test_the_agents_follow_runners_onto_built_nodes():
    assert NODE_POOL_KEY in {each["key"] for each in tolerations(fleet_with(), "a", ["cpu"])}


@pytest.mark.parametrize("cluster", [{"provider": "byo"}, {"infra": {"existing": True}}])
def test_runners_ask_for_no_label_that_nobody_will_set(cluster):
    fleet = fleet_with(**cluster)

    pod = Templates(fleet, "a", "cpu").pod_template()["template"]["spec"]

    assert (pod["nodeSelector"], site_of(fleet, "a").node_groups) == (
        {"kubernetes.io/os": "linux"},
        {},
    )


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"offer": {}}, "clusters.a.pools.cpu: no nodes would be built"),
        ({"nodes": {}}, "clusters.a.node_pools.Big.x86: no nodes would be built for cpu"),
        ({"pools": {"arm": {"node_selector": {"kubernetes.io/arch": "arm64"}}}}, "have amd64"),
        ({"pools": {n: {"node_selector": {"k": n}} for n in "xy"}}, "y selects k=y, and these"),
        ({"pools": {"gpu": {"resources": {"cpu": 1, GPU: 2}}}}, "needs 2 of nvidia.com/gpu"),
        ({"infra": {"settings": {"profil": "x"}}}, "Did you mean 'profile'?"),
    ],
)
def test_a_cluster_on_which_a_runner_could_never_start_is_refused(changes, complaint):
    with pytest.raises(UserError) as refusal:
        site_of(fleet_with(**changes), "a")

    assert complaint in str(refusal.value)


def test_names_are_short_plain_and_distinct():
    names = ["a.b", "a_b", "a-b", "A-b", "a-", "x" * 40, "x" * 41]
    fleet = make_fleet({name: {} for name in names})

    made = [site_of(fleet, name).resource_name for name in names]

    assert len(set(made)) == len(names)
    assert made[2] == "ci-a-b"
    assert all(len(name) <= 24 and name.replace("-", "").isalnum() for name in made)


def test_a_runner_selects_built_nodes_by_their_group_and_not_by_their_architecture():
    arm = {"node_selector": {"kubernetes.io/arch": "arm64"}}
    fleet = fleet_with({"arm": arm}, nodes={"machines": MACHINES | {"arch": "arm64"}})

    pod = Templates(fleet, "a", "arm").pod_template()["template"]["spec"]

    assert pod["nodeSelector"].keys() == {"kubernetes.io/os", NODE_POOL_KEY}
