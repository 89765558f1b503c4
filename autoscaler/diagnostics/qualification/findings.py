"""Chooses the addresses that a qualification probe dials, and turns its report into checks."""

from collections.abc import Iterator
from ipaddress import ip_address

from autoscaler.fleet import Fleet
from autoscaler.fleet.quantities import GPU
from autoscaler.fleet.schema.network import endpoint_of
from autoscaler.health.readmission import shortfalls
from autoscaler.model.checks import Check, Examiner
from autoscaler.model.nodes import Probe
from autoscaler.model.qualification import Item

API_SERVER = "kubernetes.default.svc:443"
"""This address answers in every cluster, so only a network policy can block it."""
_METADATA = "169.254.169.254"
_SLOW_SECONDS = 300  # at which a job's wait raises an alert
_NOT_ENFORCED = (
    "Use a network plugin that enforces policies. If the API server's address is public, "
    "list it in the cluster's network.private."
)


def destinations(fleet: Fleet, cluster: str, pool: str) -> dict[str, bool]:
    """Returns each `host:port` to dial, with whether a job should be able to reach it."""
    network, wanted = fleet.clusters[cluster].network, {API_SERVER: False}
    if not any(rule.metadata and ip_address(_METADATA) in rule.cidr for rule in network.allow):
        wanted[f"{_METADATA}:80"] = False
    if network.internet or network.proxy:
        host, port = endpoint_of((network.proxy or fleet.target_of(pool).url).url)
        wanted[f"[{host}]:{port}" if ":" in host else f"{host}:{port}"] = True
    return wanted


def probe_checks(
    fleet: Fleet, cluster: str, pool: str, probe: Probe, report: Examiner
) -> Iterator[Check]:
    if probe.problem:
        fix = "See that a node has room for this pool, and can pull its image."
        yield report.failed(Item.START_UP, f"a probe of {pool}: {probe.problem}", fix)
        return
    yield _start_up(pool, probe, fleet.start_timeout(cluster, pool), report)
    yield _network(pool, probe, destinations(fleet, cluster, pool), report)
    promised = fleet.pools[pool].resources
    lacking = dict(shortfalls(probe, promised))
    for item, resource, found in ((Item.CPUS, "cpu", probe.cpus), (Item.GPUS, GPU, probe.gpus)):
        if item in lacking:
            fix = "Fix the node or its driver, or offer only the pools that it can hold."
            if resource == GPU and not found:
                fix += " A GKE cluster needs 'provider: gcp', for jobs to find the driver."
            yield report.failed(item, f"a probe of {pool} on {probe.node}: {lacking[item]}", fix)
        elif promised.get(resource):
            yield report.ok(item, f"a probe of {pool} on {probe.node} found {found:g}")


def _start_up(pool: str, probe: Probe, limit: float, report: Examiner) -> Check:
    detail = f"a probe of {pool} started in {probe.start_seconds:.0f} s"
    fix = "Keep a node warm, or put an image cache near the cluster."
    if probe.start_seconds > limit:
        return report.failed(Item.START_UP, f"{detail}, and start_timeout is {limit:g} s", fix)
    if probe.start_seconds > _SLOW_SECONDS:
        return report.warning(Item.START_UP, detail, fix)
    return report.ok(Item.START_UP, detail)


def _network(pool: str, probe: Probe, wanted: dict[str, bool], report: Examiner) -> Check:
    subject = f"a probe of {pool}"
    if leaks := [target for target, should in wanted.items() if probe.reached[target] > should]:
        return report.failed(
            Item.NETWORK_POLICY, f"{subject} reached {', '.join(leaks)}", _NOT_ENFORCED
        )
    if cut := [target for target, should in wanted.items() if probe.reached[target] < should]:
        fix = "Look at DNS and the way out. A private GitHub or proxy belongs in network.allow."
        return report.failed(Item.NETWORK_POLICY, f"{subject} did not reach {cut[0]}", fix)
    closed = f"{subject} could not reach {' or '.join(t for t in wanted if not wanted[t])}"
    if not any(wanted.values()):
        fix = "Run a job there, to see that it reaches GitHub."
        return report.warning(Item.NETWORK_POLICY, f"{closed}; no open address was tried", fix)
    return report.ok(
        Item.NETWORK_POLICY, f"{closed}, and reached {next(filter(wanted.get, wanted))}"
    )
