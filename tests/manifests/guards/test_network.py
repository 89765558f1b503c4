"""What the rendered NetworkPolicies allow and block."""

from ipaddress import ip_address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoscaler.fleet.schema.network import is_metadata
from autoscaler.manifests import cluster_manifests
from autoscaler.manifests.guards import guard_manifests, guard_notes
from tests.manifests.guards.evaluator import Party, permits
from tests.support.control_plane import fresh_namespace
from tests.support.fleets import make_fleet

MODES = ("none", "dind", "kubernetes", "kubernetes-novolume")
POOLS = {mode: {"container_mode": mode} for mode in MODES}
RUNNER, JOB = {"actions-ephemeral-runner": "True"}, {"runner-pod": "r"}
METADATA = [
    *("169.254.169.254", "169.254.169.252", "169.254.170.2", "169.254.170.23", "169.254.0.23"),
    *("168.63.129.16", "100.100.100.200", "192.0.0.192"),
    *("fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "fd00:c1::a9fe:a9fe", "fe80::a9fe:a9fe"),
    *("fd00:42::42", "fd00:a9fe:a9fe::1", "fd00:100::100:200"),
    *("64:ff9b::169.254.169.254", "64:ff9b::168.63.129.16"),
]
PRIVATE = [
    *("10.0.0.0", "10.255.255.255", "172.16.0.1", "172.31.255.255", "192.168.1.1"),
    *("100.64.0.1", "100.127.255.255", "198.19.0.1", "240.0.0.1", "fc00::1", "fdff::1"),
]
NOT_PUBLIC = [
    *("0.0.0.0", "127.0.0.1", "169.254.1.1", "224.0.0.251", "::1", "fe80::1", "fec0::1", "ff02::1"),
    *("64:ff9b::10.0.0.1", "64:ff9b:1::a00:1", "2002:a00:1::", "2001::1", "::ffff:10.0.0.1"),
]
PUBLIC = [
    *("203.0.113.7", "9.255.255.255", "11.0.0.0", "172.15.255.255", "172.32.0.0", "100.128.0.0"),
    *("168.63.129.17", "2001:db8::7", "64:ff9b::203.0.113.7"),
]
FULL = {
    "private": ["2001:db8:1::/48", "198.51.100.0/24"],
    "storage": ["10.0.4.0/28", "fd12::/64"],
    "dns": ["10.96.0.10", "169.254.169.254"],
    "api_server": ["10.96.0.1", "10.0.9.0/28"],
    "api_server_ports": [443, 8443],
    "allow": [
        {"cidr": "10.20.0.0/16", "ports": [5432, "8000-8100", "123/udp"]},
        {"cidr": "fd34::/32"},
        {"cidr": "169.254.170.23", "ports": 80, "metadata": True},
    ],
}


def fleet_with(network=None, pools=POOLS, **cluster):
    return make_fleet({"a": {"network": network, **cluster}}, pools)


def reach(network=None, mode="none", labels=RUNNER):
    """Whether a pod of that mode's pool may connect to an address or to another pod."""
    fleet = fleet_with(network, {mode: POOLS[mode]})
    policies = guard_manifests(fleet, "a")
    pod = Party("10.1.0.5", fleet.terms[mode]["a"].namespace, labels)

    def reaches(target, port=443, protocol="TCP"):
        target = Party(target) if isinstance(target, str) else target
        return permits(policies, pod, target, port, protocol)

    return reaches


@pytest.mark.parametrize("mode", MODES)
def test_by_default_a_job_reaches_the_internet_and_nothing_nearer(mode):
    reaches = reach(mode=mode, labels=JOB if "kubernetes" in mode else RUNNER)

    for port, protocol in ((80, "TCP"), (443, "TCP"), (6443, "TCP"), (443, "UDP")):
        everywhere = (*METADATA, *PRIVATE, *NOT_PUBLIC, *PUBLIC)
        assert [to for to in everywhere if reaches(to, port, protocol)] == PUBLIC


@pytest.mark.parametrize(
    "network",
    [
        {},
        {"allow": [{"cidr": "0.0.0.0/0"}, {"cidr": "::/0"}]},
        {"allow": [{"cidr": c} for c in ("169.254.0.0/15", "100.64.0.0/10", "64:ff9b::/96")]},
        dict.fromkeys(("storage", "dns", "api_server"), ("0.0.0.0/0", "::/0")),
        {"private": ["168.63.0.0/16"]},
        {"private": ["168.63.129.16", "169.254.0.0/16"]},
    ],
)
def test_no_range_reopens_metadata(network):
    reaches = reach(network, "kubernetes")

    assert [(to, p) for to in METADATA for p in (53, 80, 443, 988, 32526) if reaches(to, p)] == []


@given(st.sampled_from(METADATA), st.integers(1, 128))
def test_a_range_around_metadata_opens_all_but_that(address, spare_bits):
    bits = ip_address(address).max_prefixlen
    block = ip_network((address, max(bits - spare_bits, 0)), strict=False)
    if is_metadata(block):
        return  # the fleet file refuses it
    reaches = reach({"internet": False, "allow": [{"cidr": str(block)}]})

    assert not reaches(address, 80)
    for edge in (block[0], block[-1]):
        assert reaches(str(edge), 80) != is_metadata(ip_network(edge))


@pytest.mark.parametrize(
    ("target", "port", "protocol", "is_open"),
    [
        ("10.0.4.15", 443, "TCP", True),
        ("10.0.4.15", 22, "TCP", False),
        ("10.0.4.16", 443, "TCP", False),
        ("fd12::9", 443, "TCP", True),
        ("10.20.3.4", 5432, "TCP", True),
        ("10.20.3.4", 8100, "TCP", True),
        ("10.20.3.4", 8101, "TCP", False),
        ("10.20.3.4", 123, "UDP", True),
        ("10.20.3.4", 123, "TCP", False),
        ("fd34::1", 9, "UDP", True),
        ("169.254.170.23", 80, "TCP", True),
        ("169.254.170.23", 2703, "TCP", False),
        ("169.254.169.254", 53, "UDP", True),
        ("169.254.169.254", 80, "TCP", False),
        ("10.96.0.10", 53, "TCP", True),
        ("10.96.0.11", 53, "UDP", False),
        ("10.96.0.1", 443, "TCP", True),
        ("10.0.9.3", 8443, "TCP", True),
        ("10.0.9.3", 6443, "TCP", False),
        ("10.0.10.3", 443, "TCP", False),
        ("2001:db8:1::5", 443, "TCP", False),
        ("2001:db8:2::5", 443, "TCP", True),
        ("198.51.100.5", 443, "TCP", False),
        ("64:ff9b::198.51.100.5", 443, "TCP", False),
    ],
)
def test_each_key_opens_what_it_names(target, port, protocol, is_open):
    assert reach(FULL, "kubernetes")(target, port, protocol) == is_open


@pytest.mark.parametrize("closing", [{"internet": False}, {"private": ["0.0.0.0/0", "::/0"]}])
def test_only_the_allow_list(closing):
    reaches = reach(closing | {"allow": [{"cidr": "203.0.113.0/24", "ports": 443}]})

    assert [to for to in (*PUBLIC, *PRIVATE) if reaches(to)] == ["203.0.113.7"]


@pytest.mark.parametrize("network", [{}, {"internet": False, "dns": "10.96.0.10"}])
@pytest.mark.parametrize("protocol", ["UDP", "TCP"])
def test_names_resolve(network, protocol):
    reaches = reach(network)
    core_dns = Party("10.1.0.2", "kube-system", {"k8s-app": "kube-dns"})

    for resolver in (core_dns, "169.254.20.10", "169.254.10.11", "10.96.0.10"):
        assert reaches(resolver, 53, protocol)
        assert not reaches(resolver, 9153, protocol)


def test_of_other_pods_only_dns_and_telemetry_answer():
    reaches = reach({"dns": "10.96.0.10"})

    assert reaches(Party("10.1.0.3", "autoscaler-telemetry"), 4317)
    assert not reaches(Party("10.1.0.3", "autoscaler-telemetry"), 8888)
    assert not reaches(Party("10.1.0.3", "arc-systems"), 4317)
    assert not reaches(Party("10.1.0.3", "kube-system", {"k8s-app": "other"}), 53)
    assert not reaches(Party("10.1.0.3", "default", {"k8s-app": "kube-dns"}), 53)


@pytest.mark.parametrize("mode", MODES)
def test_only_the_hooks_reach_the_api_server(mode):
    for network in ({}, {"api_server": "10.0.9.3"}):
        assert reach(network, mode)("10.0.9.3", 6443) == ("kubernetes" in mode)
        assert not reach(network, mode)("10.0.9.3", 10250)
        assert not reach(network, mode, JOB)("10.0.9.3", 6443)


def test_an_unknown_api_server_does_not_open_the_internet():
    reaches = reach({"internet": False, "private": "2001:db8:1::/48"}, "kubernetes")

    assert [to for to in (*PRIVATE, *PUBLIC) if reaches(to)] == PRIVATE
    assert reaches("2001:db8:1::5")


def test_nothing_gets_in_not_even_a_neighbour_that_may_go_anywhere():
    fleet = fleet_with({"allow": [{"cidr": "0.0.0.0/0"}]})
    policies = guard_manifests(fleet, "a")

    for namespace in fleet.namespaces("a"):
        job = Party("10.1.0.6", namespace, JOB)
        for source in (Party("203.0.113.7"), Party("10.1.0.5", namespace, RUNNER)):
            assert permits([], source, job, 8080)
            assert not permits(policies, source, job, 8080)


@pytest.mark.parametrize(
    ("skip", "kinds"),
    [
        ("network_policy", {"LimitRange", "ResourceQuota"}),
        ("quota", {"NetworkPolicy"}),
        (["quota", "network_policy"], set()),
    ],
)
def test_a_guard_can_be_skipped(skip, kinds):
    fleet = fleet_with(skip=skip, capacity={"cpu": 100})

    assert {each["kind"] for each in guard_manifests(fleet, "a")} == kinds


BY_PROXY = {"proxy": {"url": "http://10.0.8.2:3128"}}
CLOSED = BY_PROXY | {"internet": False, "storage": "10.0.4.0/28"}
HUB_ON_PORT_80 = {"cidr": "10.1.2.3", "ports": 80}


def with_bucket(network, hub="https://ci.example.com"):
    buckets = {"a": {"url": "s3://example", "region": "us-east-1"}}
    return make_fleet({"a": {"network": network}}, hub={"url": hub}, artifacts={"buckets": buckets})


def test_a_proxys_address_is_opened_on_its_port_alone():
    policies = guard_manifests(fleet_with(CLOSED, None), "a")
    job, proxy = Party("10.9.0.1", "ci-runners"), Party("10.0.8.2")

    assert [permits(policies, job, proxy, port) for port in (3128, 22)] == [True, False]
    assert not permits(policies, job, Party("10.0.8.3"), 3128)


@pytest.mark.parametrize(
    ("fleet", "said"),
    [
        (make_fleet(), None),
        (fleet_with(FULL), None),
        (fleet_with(skip="network_policy"), None),
        (fleet_with(), "Set network.api_server"),
        (fleet_with({"internet": False}, None), "cannot reach GitHub"),
        (fleet_with(FULL, skip="network_policy"), "has no effect"),
        (fleet_with(BY_PROXY, None, skip="network_policy"), None),
        (fleet_with(BY_PROXY | {"internet": False}, None), None),
        (fleet_with({"proxy": {"url": "http://proxy.corp"}}, None), "the proxy by its name"),
        (with_bucket({}), None),
        (with_bucket(CLOSED), "the addresses of ci.example.com, with port 443"),
        (with_bucket({}, "https://10.1.2.3:8443"), "10.1.2.3, with port 8443"),
        (with_bucket(CLOSED | {"allow": [{"cidr": "10.1.0.0/16"}]}, "https://10.1.2.3"), None),
        (with_bucket({"allow": [HUB_ON_PORT_80]}, "https://10.1.2.3"), "with port 443"),
        (
            with_bucket({"internet": False, "allow": [HUB_ON_PORT_80]}, "http://10.1.2.3"),
            "network.storage the addresses of s3.us-east-1.amazonaws.com",
        ),
        (make_fleet(github={"url": "https://git.example.com/org"}), "Enterprise Server"),
        (make_fleet({name: {} for name in "abcde"}, POOLS), "on a, b, c and 2 more, the API"),
    ],
)
def test_notes(fleet, said):
    assert [said in note for note in guard_notes(fleet)] == ([True] if said else [])


@pytest.mark.parametrize(
    "network", [{}, FULL, {"internet": False, "allow": [{"cidr": "::/0", "ports": "1-9/sctp"}]}]
)
def test_a_real_api_server_takes_them_as_they_are(plane, network):
    fleet = fleet_with(network, {"k": POOLS["kubernetes"]}, namespace=fresh_namespace())
    plane.apply(each for each in cluster_manifests(fleet, "a") if each["kind"] == "Namespace")

    for policy in guard_manifests(fleet, "a"):
        path = f"/apis/networking.k8s.io/v1/namespaces/{policy['metadata']['namespace']}"
        answer = plane.http.post(f"{path}/networkpolicies?fieldValidation=Strict", json=policy)

        assert answer.is_success, answer.text
        assert "Warning" not in answer.headers
        assert answer.json()["spec"] == policy["spec"]  # so Argo CD sees no drift
