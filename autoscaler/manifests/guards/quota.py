"""Renders a runner namespace's ResourceQuota, a safety limit above what the scheduler places.

A job fails if its pod is refused, so every estimate here errs on the high side.
"""

from collections.abc import Sequence
from typing import NamedTuple

from autoscaler.fleet import Fleet, Resources
from autoscaler.fleet.quantities import (
    added,
    format_quantity,
    how_many_fit,
    parse_quantity,
    priced_units,
)
from autoscaler.manifests.manifest import Manifest, manifest

HEADROOM = 2
"""The quota's safety factor. A pod counts until it has terminated, and by then its replacement may
already exist."""

_PODS = "pods"
_ONE_POD = {_PODS: parse_quantity(1)}
_MUST_BE_REQUESTED = ("cpu", "memory")
_MAX_SERVICES = 32


class _PoolUsage(NamedTuple):
    """The most that one pool can need of the quota."""

    size: Resources
    """How much one runner uses of the cluster's capacity."""
    peak: Resources
    """The most that one runner's pods request at once."""
    runners: int | None
    """The most runners that the scheduler places, or None if nothing limits them."""


def quota_manifests(
    fleet: Fleet, cluster: str, namespace: str, pools: Sequence[str]
) -> list[Manifest]:
    usages = [_pool_usage(fleet, cluster, pool) for pool in pools]
    requested = {name for usage in usages for name in usage.size if "@" not in name}
    hard = {
        name if name == _PODS else f"requests.{name}": format_quantity(name, HEADROOM * bound)
        for name in (_PODS, *sorted(requested))
        # Leave out unbounded resources, and quotas of 0: after a limit is set to 0, the remaining
        # runners still need job pods.
        if (bound := _upper_bound(name, usages, fleet.ceilings[cluster]))
    }
    if not hard:
        return []
    after_defaults = {"argocd.argoproj.io/sync-wave": "1"}
    quota = manifest("v1", "ResourceQuota", "runners", namespace, annotations=after_defaults)
    # A namespace with job pods has default requests already.
    defaults = [] if fleet.pools[pools[0]].has_job_pod else [_zero_requests(namespace)]
    return [*defaults, quota | {"spec": {"hard": hard}}]


def _pool_usage(fleet: Fleet, cluster: str, name: str) -> _PoolUsage:
    pool, terms = fleet.pools[name], fleet.terms[name][cluster]
    runner = added(terms.runner_pod.size, _ONE_POD)
    pods: list[Resources] = [runner]
    if terms.job_pod:
        job = added(terms.job_pod.size, _ONE_POD)
        pods += [job, job]  # the second pod is for a container action
        pods += [terms.service] * _MAX_SERVICES
    if terms.placeholder is not None:  # it is removed only after the job's pod has a node
        pods.append(added(terms.placeholder, _ONE_POD))
    fit = how_many_fit(terms.size, fleet.ceilings[cluster])
    limits = [n for n in (fit, terms.offer.max_runners, pool.max_runners) if n is not None]
    return _PoolUsage(terms.size, added(*pods), min(limits, default=None))


def _upper_bound(resource: str, usages: Sequence[_PoolUsage], ceilings: Resources) -> int | None:
    """An upper bound on what any mix of runners requests of a resource.

    It is None if a pool that needs the resource has no limit.
    """
    alone = []
    for usage in usages:
        if need := usage.peak.get(resource):
            if usage.runners is None:
                return None
            alone.append((usage.size, need, usage.runners * need))
    bounds = [sum(total for _, _, total in alone)]
    for name, ceiling in ceilings.items():
        # Pools that share a capacity limit need no more than if the one that needs most had all of
        # it.
        sharing = (ceiling * need // size[name] for size, need, n in alone if n and size.get(name))
        others = sum(total for size, _, total in alone if not size.get(name))
        bounds.append(max(sharing, default=0) + others)
    return _rounded_up(resource, min(bounds))


def _rounded_up(resource: str, thousandths: int) -> int:
    """Round up to a readable amount: whole MiB for bytes, and whole units otherwise."""
    step = parse_quantity("1Mi" if priced_units(resource, 1000) < 1 else 1)
    return -(-thousandths // step) * step


def _zero_requests(namespace: str) -> Manifest:
    """Render a LimitRange that defaults CPU and memory requests to 0.

    A quota refuses a container that requests neither, and ARC does not try again.
    """
    limits = [{"type": "Container", "defaultRequest": dict.fromkeys(_MUST_BE_REQUESTED, "0")}]
    return manifest("v1", "LimitRange", "quota-defaults", namespace) | {"spec": {"limits": limits}}
