"""Validation of a cluster's `network` section."""

import json

import jsonschema
import pytest

from autoscaler.fleet import check_fleet
from autoscaler.fleet.schema.editors import json_schema
from tests.support.fleets import fleet_data, make_fleet

HEAD = """\
version: 1
github: {url: https://github.com/example-org}
pools: {cpu: {resources: {cpu: 8}}}
clusters:
  a:
    pools: {cpu: {}}
    network:
"""


def allow(cidr, **keys):
    return {"allow": [{"cidr": cidr, **keys}]}


@pytest.mark.parametrize(
    ("network", "said"),
    [
        (allow("registry.example.com"), "no host name"),
        (allow("10.0.0.1:443"), "is not an IP address"),
        (allow("10.0.0.0/33"), "is not an IP address"),
        (allow(443), "is not an IP address"),
        (allow(["10.0.0.0/8"]), "is not an IP address"),
        (allow("10.1.2.3/16"), "Write 10.1.0.0/16 for the range, or 10.1.2.3 for one"),
        (allow("fe80::1%eth0"), "names an interface"),
        (allow("::ffff:169.254.169.254"), "Write it as IPv4"),
        (allow("10.0.0.0/8", ports=["https"]), "is not a port"),
        (allow("10.0.0.0/8", ports=[0]), "Use 1 to 65535"),
        (allow("10.0.0.0/8", ports=65536), "Use 1 to 65535"),
        (allow("10.0.0.0/8", ports="90-80"), "the lower port first"),
        (allow("10.0.0.0/8", ports=[]), "'ports' is empty"),
        (allow("10.0.0.0/8", port=443), "Did you mean 'ports'?"),
        (allow("169.254.169.254"), "add 'metadata: true'"),
        (allow("169.254.0.0/16"), "add 'metadata: true'"),
        (allow("168.63.129.16", ports=80), "add 'metadata: true'"),
        (allow("64:ff9b::169.254.169.254"), "add 'metadata: true'"),
        (allow("169.254.170.23", metadata=True), "needs 'ports'"),
        (allow("169.254.0.0/16", metadata=True, ports=80), "one address"),
        (allow("0.0.0.0/0", metadata=True, ports=80), "one address"),
        ({"allow": ["10.0.0.0/8"]}, "Write {cidr:"),
        ({"allow": [{"ports": 443}]}, "cidr: missing"),
        ({"storage": "fd00:ec2::254"}, "cloud metadata"),
        ({"api_server": ["169.254.169.254"]}, "cloud metadata"),
        ({"api_server_ports": []}, "no port is listed"),
    ],
)
def test_a_mistake_is_one_error_with_its_fix(network, said):
    text = json.dumps(fleet_data({"a": {"network": network}}))

    (problem,) = check_fleet(text.encode(), "fleet.yaml").problems

    assert problem.key.startswith("clusters.a.network.")
    assert said in str(problem)


def test_addresses_and_ports_as_people_write_them():
    lines = [
        "storage: 10.0.4.7",
        "allow:",
        "- cidr: 2001:DB8:0::/48  # the lab",
        "  ports: [443, 8000 - 8100, 123/UDP]",
        "- {cidr: 10.0.0.0/255.255.0.0, ports: 22}",
    ]
    text = "\ufeff" + (HEAD + "".join(f"      {line}\n" for line in lines)).replace("\n", "\r\n")

    network = check_fleet(text.encode(), "fleet.yaml").require().clusters["a"].network

    assert list(map(str, network.storage)) == ["10.0.4.7/32"]
    assert [(str(each.cidr), each.ports) for each in network.allow] == [
        ("2001:db8::/48", ((443, 443, "TCP"), (8000, 8100, "TCP"), (123, 123, "UDP"))),
        ("10.0.0.0/16", ((22, 22, "TCP"),)),
    ]


def test_editors_accept_it_too():
    network = allow("10.0.0.0/8", ports=443) | {"dns": "10.0.0.10", "api_server_ports": ["1-9"]}

    jsonschema.validate(fleet_data({"a": {"network": network}}), json_schema())


def test_a_clusters_list_replaces_an_inherited_one():
    defaults = {"cluster": {"network": allow("10.0.0.0/8") | {"internet": False}}}

    fleet = make_fleet({"a": {"network": allow("10.1.0.0/16")}}, defaults=defaults)

    assert [str(each.cidr) for each in fleet.clusters["a"].network.allow] == ["10.1.0.0/16"]
    assert not fleet.clusters["a"].network.internet
