"""Warns where a cluster's network policy may block something that its runners need."""

from collections.abc import Iterator

from autoscaler.fleet import Fleet
from autoscaler.fleet.schema.artifacts import Bucket
from autoscaler.fleet.schema.network import Network, address_of, endpoint_of, within
from autoscaler.manifests.guards.ranges import PRIVATE
from autoscaler.manifests.notes import on_clusters


def network_notes(fleet: Fleet) -> Iterator[str]:
    guarded = {
        name: cluster.network
        for name, cluster in fleet.clusters.items()
        if cluster.pools and "network_policy" not in cluster.skip
    }
    guessed = [
        name
        for name, network in guarded.items()
        if not network.api_server
        and any(fleet.pools[pool].has_job_pod for pool in fleet.clusters[name].pools)
    ]
    yield from on_clusters(
        guessed,
        "the API server's address is unknown, so runner pods in the Kubernetes modes may reach its "
        "ports on any private address. Set network.api_server.",
    )
    unlisted = [name for name, network in guarded.items() if not (network.allow or network.proxy)]
    yield from on_clusters(
        [name for name in unlisted if not guarded[name].internet],
        "runners cannot reach GitHub. List its addresses in network.allow, or set network.proxy.",
    )
    yield from on_clusters(
        [
            name
            for name, network in guarded.items()
            if network.proxy
            and not (network.allow or address_of(endpoint_of(network.proxy.url)[0]))
        ],
        "no policy can open the proxy by its name. List its addresses in network.allow.",
    )
    yield from _artifact_notes(fleet, guarded)
    yield from on_clusters(
        [name for name in unlisted if guarded[name].internet and _uses_own_github(fleet, name)],
        "runners reach GitHub Enterprise Server only if its address is public. If it is private, "
        "list it in network.allow.",
    )
    yield from on_clusters(
        [
            name
            for name, cluster in fleet.clusters.items()
            if "network_policy" in cluster.skip and _policy_keys(cluster.network) != Network()
        ],
        "'network' has no effect. Remove it, or take network_policy out of 'skip'.",
    )


def _policy_keys(network: Network) -> Network:
    return network.model_copy(update={"proxy": None, "ca_certificates": None})


def _uses_own_github(fleet: Fleet, cluster: str) -> bool:
    return not all(fleet.target_of(pool).url.hosted for pool in fleet.clusters[cluster].pools)


def _artifact_notes(fleet: Fleet, guarded: dict[str, Network]) -> Iterator[str]:
    if not (fleet.hub and fleet.artifacts.buckets):
        return
    hub = endpoint_of(fleet.hub.url)
    yield from on_clusters(
        [name for name, network in guarded.items() if _may_be_closed(network, *hub)],
        f"artifacts need the hub, which jobs reach without any proxy. See that network.allow has "
        f"the addresses of {hub[0]}, with port {hub[1]}.",
    )
    hosts = ", ".join(sorted({_host(bucket) for bucket in fleet.artifacts.buckets.values()}))
    yield from on_clusters(
        [name for name, network in guarded.items() if not (network.internet or network.storage)],
        f"artifacts need every bucket. List in network.storage the addresses of {hosts}.",
    )


def _may_be_closed(network: Network, host: str, port: int) -> bool:
    """Whether the policy may block a host and port. A DNS name is assumed to be public."""
    if (address := address_of(host)) is None:
        return not network.internet
    opened = [
        rule.cidr
        for rule in network.allow
        if not rule.ports or any(a <= port <= b and kind == "TCP" for a, b, kind in rule.ports)
    ]
    if any(
        within(address, block) for block in (*opened, *(network.storage if port == 443 else ()))
    ):
        return False
    return not network.internet or any(within(address, b) for b in (*PRIVATE, *network.private))


def _host(bucket: Bucket) -> str:
    if bucket.endpoint:
        return endpoint_of(bucket.endpoint)[0]
    return "storage.googleapis.com" if bucket.kind == "gs" else f"s3.{bucket.region}.amazonaws.com"
