"""Checks that span sections of the file.

Errors are sought in the raw data, so that they show in the same run as mistakes elsewhere in
the file. Warnings need a whole fleet.
"""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from autoscaler.errors import nearest, suggest
from autoscaler.fleet.addresses import is_loopback
from autoscaler.fleet.problems import Finding, KeyPath
from autoscaler.fleet.quantities import ResourceMap, Resources, format_quantity
from autoscaler.fleet.schema import Fleet

_RESOURCES: TypeAdapter[dict[str, int]] = TypeAdapter(ResourceMap)


def errors(data: dict[str, Any]) -> Iterator[Finding]:
    for section in ("clusters", "pools"):
        if data.get(section) == {}:
            yield Finding((section,), "is empty", "Define at least one.")
    yield from _references(data)
    yield from _homeless_pools(data)
    yield from _twins(data)


def warnings(fleet: Fleet) -> Iterator[Finding]:
    for path, message, fix in (*_overlaps(fleet), *_oddities(fleet)):
        yield Finding(path, message, fix, "warning")


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _entries(parent: Any, key: str) -> dict[str, dict[str, Any]]:
    return {name: _mapping(entry) for name, entry in _mapping(_mapping(parent).get(key)).items()}


def _misspelt(key: str, parent: dict[str, Any]) -> bool:
    """Whether `key` is absent only through a typing mistake, which has its own error."""
    return key not in parent and nearest(key, parent) is not None


def _resources(value: Any) -> Resources:
    try:
        return _RESOURCES.validate_python(value)
    except ValidationError:
        return {}


def _references(data: dict[str, Any]) -> Iterator[Finding]:
    accounts, pools = _entries(data, "accounts"), _entries(data, "pools")
    for name, cluster in _entries(data, "clusters").items():
        account = cluster.get("account")
        if isinstance(account, str) and account not in accounts and not _misspelt("accounts", data):
            fix = suggest(account, accounts) if accounts else "Define it under 'accounts'."
            yield Finding(("clusters", name, "account"), f"no account is called '{account}'", fix)
        for pool, offer in _entries(cluster, "pools").items():
            path = ("clusters", name, "pools", pool)
            if pools and pool not in pools:
                yield Finding(path, f"no pool is called '{pool}'", suggest(pool, pools))
            unpriced = offer.get("price_per_hour") is None and not _misspelt(
                "price_per_hour", offer
            )
            if account and unpriced:
                fix = "Add price_per_hour; 0 is allowed."
                yield Finding(path, f"has no price, yet account '{account}' pays for it", fix)


def _homeless_pools(data: dict[str, Any]) -> Iterator[Finding]:
    clusters, pools = _entries(data, "clusters"), _entries(data, "pools")
    offered = {name: _entries(cluster, "pools") for name, cluster in clusters.items()}
    capacity = {name: _resources(cluster.get("capacity")) for name, cluster in clusters.items()}
    dangling = {pool for offers in offered.values() for pool in offers} - pools.keys()
    meant = {nearest(pool, pools) for pool in dangling}
    unreadable = not clusters or any(
        _misspelt("pools", cluster) or isinstance(cluster.get("pools"), list | str)
        for cluster in clusters.values()
    )
    for name, pool in pools.items():
        size = _resources(pool.get("resources"))
        misfits = {c: _misfit(size, capacity[c]) for c, offers in offered.items() if name in offers}
        if not misfits and name not in meant and not unreadable:
            fix = "List it under a cluster's 'pools', or remove it."
            yield Finding(("pools", name), "no cluster offers this pool", fix)
        elif misfits and all(misfits.values()):
            reasons = "; ".join(f"{cluster} {why}" for cluster, why in misfits.items())
            fix = "Lower the pool's resources, or raise a cluster's capacity."
            yield Finding(("pools", name, "resources"), f"fits no cluster: {reasons}", fix)


def _misfit(size: Resources, capacity: Resources) -> str | None:
    for name, need in size.items():
        if need > capacity.get(name, need):
            has, needs = format_quantity(name, capacity[name]), format_quantity(name, need)
            return f"has {has} {name}, and one runner needs {needs}"
    return None


def _twins(data: dict[str, Any]) -> Iterator[Finding]:
    pools: dict[str, str] = {}
    for name in _entries(data, "pools"):
        if (first := pools.setdefault(name.casefold(), name)) != name:
            message = f"GitHub ignores letter case, so this is also pool '{first}'"
            yield Finding(("pools", name), message, "Rename one of the two.")
    homes: dict[str, str] = {}
    for name, cluster in _entries(data, "clusters").items():
        home = repr((cluster.get("context") or name, cluster.get("namespace")))
        if (first := homes.setdefault(home, name)) != name:
            message = f"has the same context and namespace as cluster '{first}'"
            yield Finding(("clusters", name), message, "Give one of them another namespace.")


def _overlaps(fleet: Fleet) -> Iterator[tuple[KeyPath, str, str]]:
    shared: dict[tuple[str, ...], dict[str, str]] = {}
    for pool in fleet.pools:
        for label in fleet.labels_of(pool):
            if len(holders := fleet.pools_serving([label])) > 1:
                shared.setdefault(tuple(holders), {}).setdefault(label.casefold(), label)
    for pools, labels in shared.items():
        yield (
            ("pools", pools[-1], "labels"),
            f"'runs-on: [{', '.join(labels.values())}]' fits {' and '.join(pools)}, "
            "and GitHub may send such a job to any of them",
            "Name a pool in runs-on, or keep these labels on one pool.",
        )


def _oddities(fleet: Fleet) -> Iterator[tuple[KeyPath, str, str]]:
    if fleet.hub:
        url = urlsplit(fleet.hub.url)
        if url.scheme == "http" and not is_loopback(url.hostname or ""):
            yield ("hub", "url"), "runner credentials would travel unencrypted", "Use https."
    for name in fleet.accounts.keys() - {cluster.account for cluster in fleet.clusters.values()}:
        yield ("accounts", name), "no cluster uses this account", "Set a cluster's 'account'."
    for name, cluster in fleet.clusters.items():
        for pool, offer in cluster.pools.items():
            path = ("clusters", name, "pools", pool)
            if offer.price_per_hour and not cluster.account:
                yield path, "the price is ignored, as nobody pays", "Set the cluster's 'account'."
            if why := _misfit(fleet.pools[pool].resources, cluster.capacity):
                yield path, f"can never run: {name} {why}", "Raise the capacity, or remove it."
