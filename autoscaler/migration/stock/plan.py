"""Decides which stock scale sets to render, with their names, runner groups and namespaces."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass

from autoscaler.fleet import Fleet
from autoscaler.fleet.names import kubernetes_name, namespace_name
from autoscaler.migration.stock.caps import static_caps

# The chart writes the name, unquoted, as an object's name and as a label's value.
_USABLE_NAME = re.compile(r"[a-z][a-z0-9_-]*(?<![_-])(\.[a-z0-9][a-z0-9_-]*(?<![_-]))*")
_NOT_TEXT_IN_YAML = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
_MAX_NAME = 45
_MAX_WITH_HOOKS = 35  # the hooks keep 54 characters of a runner's name, and ARC adds 19


@dataclass(frozen=True)
class StockSet:
    """The stock scale set that stands in for one pool on one cluster."""

    cluster: str
    pool: str
    name: str
    runner_group: str | None
    """The runner group, or None in a repository, which has only its default group."""
    namespace: str
    max_runners: int | None


def why_left_out(fleet: Fleet, cluster: str) -> str | None:
    spec = fleet.clusters[cluster]
    if spec.trust == "donated":
        return "it is donated, and stock ARC would give it the App's key"
    if spec.cordoned:
        return "it is cordoned"
    return None if spec.weight else "its weight is 0"


def stock_sets(fleet: Fleet) -> list[StockSet]:
    clusters = [name for name in sorted(fleet.clusters) if not why_left_out(fleet, name)]
    offers = [(cluster, pool) for cluster in clusters for pool in fleet.clusters[cluster].pools]
    names = _usable_names(fleet)
    our_groups = {fleet.scale_set_of(pool).runner_group.casefold() for pool in fleet.pools}
    our_namespaces = {terms.namespace for each in fleet.terms.values() for terms in each.values()}

    def stock_set(cluster: str, pool: str, cap: int | None) -> StockSet:
        group = _runner_group(fleet, cluster, pool)
        # Without its own runner group, it needs a unique name to stay distinct from the
        # autoscaler's scale set and from other clusters'.
        name = names[pool] if group and pool in names else _made_up_name(cluster, pool)
        while group in our_groups:
            group = f"{group}-arc"
        namespace = fleet.terms[pool][cluster].namespace
        while namespace in our_namespaces:
            namespace = namespace_name("stock", (namespace,), ())
        return StockSet(cluster, pool, name, group, namespace, cap)

    caps = static_caps(fleet, sorted(offers))
    return [stock_set(*offer, cap) for offer, cap in caps.items() if cap != 0]


def _runner_group(fleet: Fleet, cluster: str, pool: str) -> str | None:
    """Name a stock runner group.

    There is one for each cluster and each of the fleet's runner groups, whose repository access it
    must copy.
    """
    target = fleet.target_of(pool)
    if target.url.kind == "repos":
        return None
    ours = fleet.scale_set_of(pool).runner_group.casefold()
    suffix = "" if ours == target.runner_group.casefold() else f".{kubernetes_name(ours)}"
    return f"stock-{kubernetes_name(cluster)}{suffix}"


def _usable_names(fleet: Fleet) -> dict[str, str]:
    """The scale set names that the chart accepts, by pool.

    They are lower case, as GitHub ignores case.
    """
    names = {pool: fleet.scale_set_of(pool).name.lower() for pool in fleet.pools}
    objects = Counter(name.replace("_", "-") for name in set(names.values()))
    return {
        pool: name
        for pool, name in names.items()
        if _USABLE_NAME.fullmatch(name)
        and name not in _NOT_TEXT_IN_YAML
        and len(name) <= (_MAX_WITH_HOOKS if fleet.pools[pool].has_job_pod else _MAX_NAME)
        and ("_" not in name or objects[name.replace("_", "-")] == 1)
    }


def _made_up_name(cluster: str, pool: str) -> str:
    digest = hashlib.sha256(f"{cluster}/{pool}".encode()).hexdigest()[:8]
    return f"stock-{kubernetes_name(pool).partition('--')[0][:20].rstrip('-')}-{digest}"
