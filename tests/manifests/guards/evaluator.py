"""What NetworkPolicies mean, by Kubernetes' API reference. It reads data, and sends nothing."""

from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network


@dataclass(frozen=True)
class Party:
    """A pod, if it has a namespace."""

    address: str
    namespace: str | None = None
    labels: dict = field(default_factory=dict)


def permits(policies, source, target, port, protocol="TCP"):
    return _passes(policies, "Egress", source, target, port, protocol) and _passes(
        policies, "Ingress", target, source, port, protocol
    )


def _passes(policies, direction, pod, other, port, protocol):
    """A pod that no policy selects is open. Else any one rule is enough."""
    specs = [
        policy["spec"]
        for policy in policies
        if policy["kind"] == "NetworkPolicy"
        and policy["metadata"]["namespace"] == pod.namespace
        and direction in policy["spec"]["policyTypes"]
        and _selects(policy["spec"]["podSelector"], pod.labels)
    ]
    side = "to" if direction == "Egress" else "from"
    return not specs or any(
        _any_or_none(rule.get(side), lambda peer: _is_peer(peer, other, pod.namespace))
        and _any_or_none(rule.get("ports"), lambda entry: _is_port(entry, port, protocol))
        for spec in specs
        for rule in spec.get(direction.lower(), ())
    )


def _any_or_none(items, matches):
    return not items or any(map(matches, items))


def _is_port(entry, port, protocol):
    first = entry.get("port", port)
    return entry.get("protocol", "TCP") == protocol and first <= port <= entry.get("endPort", first)


def _is_peer(peer, party, home):
    if block := peer.get("ipBlock"):
        address, holes = ip_address(party.address), map(ip_network, block.get("except", ()))
        return address in ip_network(block["cidr"]) and not any(address in h for h in holes)
    name = "kubernetes.io/metadata.name"
    namespaces = peer.get("namespaceSelector", {"matchLabels": {name: home}})
    return (
        party.namespace is not None
        and _selects(namespaces, {name: party.namespace})
        and _selects(peer.get("podSelector", {}), party.labels)
    )


def _selects(selector, labels):
    expressions = selector.get("matchExpressions", ())
    assert all(each["operator"] == "In" for each in expressions)
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels.get(each["key"]) in each["values"] for each in expressions
    )
