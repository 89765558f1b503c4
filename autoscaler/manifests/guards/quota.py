"""A runner namespace's quota: a backstop, above all that the scheduler may place there.

A job fails if its pod is refused, so every doubt is settled upwards.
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
"""A quota counts a pod until it has terminated, when its successor may be there already."""

_PODS = "pods"
_ONE_POD = {_PODS: parse_quantity(1)}
_MUST_BE_REQUESTED = ("cpu", "memory")
_MAX_SERVICES = 32


class _Claim(NamedTuple):
    """One pool's."""

    size: Resources
    """What a runner takes of the cluster's ceilings."""
    peak: Resources
    """The most that its pods request at once."""
    runners: int | None
    """The most that the scheduler places, if anything limits that."""


def quota_manifests(
    fleet: Fleet, cluster: str, namespace: str, pools: Sequence[str]
) -> list[Manifest]:
    claims = [_claim(fleet, cluster, pool) for pool in pools]
    requested = {name for claim in claims for name in claim.size if "@" not in name}
    hard = {
        name if name == _PODS else f"requests.{name}": format_quantity(name, HEADROOM * most)
        for name in (_PODS, *sorted(requested))
        # Nor one of 0: when limits are set to that, runners that are left still need job pods.
        if (most := _most(name, claims, fleet.ceilings[cluster]))
    }
    if not hard:
        return []
    after_defaults = {"argocd.argoproj.io/sync-wave": "1"}
    quota = manifest("v1", "ResourceQuota", "runners", namespace, annotations=after_defaults)
    # A namespace with job pods has default requests already.
    defaults = [] if fleet.pools[pools[0]].has_job_pod else [_zero_requests(namespace)]
    return [*defaults, quota | {"spec": {"hard": hard}}]


def _claim(fleet: Fleet, cluster: str, name: str) -> _Claim:
    pool, terms = fleet.pools[name], fleet.terms[name][cluster]
    runner = added(terms.runner_pod.size, _ONE_POD)
    pods: list[Resources] = [runner]
    if terms.job_pod:
        job = added(terms.job_pod.size, _ONE_POD)
        pods += [job, job]  # the second is a container action's
        pods += [terms.service] * _MAX_SERVICES
    if terms.placeholder is not None:  # it is removed only after the job's pod has a node
        pods.append(added(terms.placeholder, _ONE_POD))
    fit = how_many_fit(terms.size, fleet.ceilings[cluster])
    limits = [n for n in (fit, terms.offer.max_runners, pool.max_runners) if n is not None]
    return _Claim(terms.size, added(*pods), min(limits, default=None))


def _most(resource: str, claims: Sequence[_Claim], ceilings: Resources) -> int | None:
    """No mix of runners needs more. None if a pool that needs it has no limit."""
    alone = []
    for claim in claims:
        if need := claim.peak.get(resource):
            if claim.runners is None:
                return None
            alone.append((claim.size, need, claim.runners * need))
    bounds = [sum(total for _, _, total in alone)]
    for name, ceiling in ceilings.items():
        # Pools that share a ceiling need no more than if the hungriest of them had all of it.
        sharing = (ceiling * need // size[name] for size, need, n in alone if n and size.get(name))
        others = sum(total for size, _, total in alone if not size.get(name))
        bounds.append(max(sharing, default=0) + others)
    return _rounded_up(resource, min(bounds))


def _rounded_up(resource: str, thousandths: int) -> int:
    """To what people can read: whole MiB, or else whole units."""
    step = parse_quantity("1Mi" if priced_units(resource, 1000) < 1 else 1)
    return -(-thousandths // step) * step


def _zero_requests(namespace: str) -> Manifest:
    """A quota refuses a container that names no CPU or memory, and ARC does not try again."""
    limits = [{"type": "Container", "defaultRequest": dict.fromkeys(_MUST_BE_REQUESTED, "0")}]
    return manifest("v1", "LimitRange", "quota-defaults", namespace) | {"spec": {"limits": limits}}
