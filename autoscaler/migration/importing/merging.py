"""Decides which scale sets merge into one pool, and which pools share a runner group."""

import re
from collections.abc import Sequence
from copy import deepcopy

from autoscaler.fleet.overrides import Pod
from autoscaler.migration.importing.documents import at, named
from autoscaler.migration.importing.drafts import Draft

Members = list[Draft]
"""The scale sets of one pool. The pool is named after the first."""

_SHORT_PREFIX = re.compile(r"([a-z]{2,4})[._-](.+)")
_NOT_SPONSORS = re.compile(
    r"arm|amd|[cgntx]pu|cuda|rocm|mac|win|spot|big|tiny|xs|sm|md|lg|xx?l|mem|dind|kube"
    r"|dev|test|qa|uat|stg|prod|prd|beta|new|old|rel|pr|ci|cd|pub|priv|sec"
)
_NODE_CHOICE = ("nodeSelector", "tolerations", "affinity")


def merged(drafts: Sequence[Draft], prefixes: Sequence[str] | None) -> list[Members]:
    """Group drafts into pools.

    Without `prefixes`, a name's short first word is assumed to be a sponsor's prefix.
    """
    pools: list[Members] = []
    for each in sorted(drafts, key=lambda d: (len(d.scale_set.name), d.scale_set.name.casefold())):
        fitting = (
            pool
            for pool in pools
            if _same_job(pool[0], each, prefixes) and all(_can_share(m, each) for m in pool)
        )
        if pool := next(fitting, None):
            pool.append(each)
        else:
            pools.append([each])
    return sorted(pools, key=lambda pool: pool[0].scale_set.name.casefold())


def _same_job(first: Draft, other: Draft, prefixes: Sequence[str] | None) -> bool:
    one, two = first.scale_set.name.casefold(), other.scale_set.name.casefold()
    if prefixes is not None:
        stems = (
            {name, *(name.removeprefix(prefix.casefold()) for prefix in prefixes)}
            for name in (one, two)
        )
        return bool(set.intersection(*stems))
    # A match that is guessed from the names counts only if the pods match too.
    return one == two or (_look_sponsored(one, two) and _portable(first) == _portable(other))


def _look_sponsored(shorter: str, longer: str) -> bool:
    (first, stem), (second, rest) = _split(shorter), _split(longer)
    return bool(second) and (rest == shorter or (rest == stem and len(first) == len(second) == 2))


def _split(name: str) -> tuple[str, str]:
    match = _SHORT_PREFIX.fullmatch(name)
    return (match[1], match[2]) if match and not _NOT_SPONSORS.fullmatch(match[1]) else ("", name)


def _portable(each: Draft) -> dict[str, Pod]:
    """A draft's pods without their cloud-specific parts: node selection and storage class."""
    pods = {key: deepcopy(each.pods.get(key, {})) for key in ("runner_pod", "job_pod")}
    for pod in pods.values():
        spec = pod.setdefault("spec", {})
        spec["arch"] = _architecture(pod)
        for key in _NODE_CHOICE:
            spec.pop(key, None)
        work = named(spec.get("volumes"), "work")
        at(work, "ephemeral", "volumeClaimTemplate", "spec").pop("storageClassName", None)
    return pods


def _architecture(pod: Pod) -> str:
    choice = [at(pod, "spec").get(key) for key in _NODE_CHOICE]
    return "arm64" if "arm64" in str(choice) else "amd64"


def _can_share(one: Draft, other: Draft) -> bool:
    a, b = one.scale_set, other.scale_set
    if (one.keys, a.scope, _labels(one)) != (other.keys, b.scope, _labels(other)):
        return False
    # A cluster has one template for a pool, and its two groups may admit different repositories.
    same_group = a.runner_group.casefold() == b.runner_group.casefold()
    return a.cluster != b.cluster or (one.pods == other.pods and same_group)


def _labels(each: Draft) -> set[str]:
    """A scale set's extra labels.

    Workflows may use one to choose a cluster, so scale sets with different labels are not merged.
    """
    return {label.casefold() for label in each.scale_set.labels} - {each.scale_set.name.casefold()}


def by_runner_group(pools: Sequence[Members]) -> list[list[Members]]:
    """Group the pools that can share a runner group without admitting more repositories.

    Stock ARC needs a group on each cluster for a label that spans clusters, so only different
    groups on the same cluster are a sign that access differs.
    """
    found: list[tuple[dict[str, str], list[Members]]] = []
    for pool in sorted(pools, key=len, reverse=True):
        own = {m.scale_set.cluster: m.scale_set.runner_group.casefold() for m in pool}
        for groups, members in found:
            agree = all(groups.get(cluster, group) == group for cluster, group in own.items())
            if agree and set(own.values()) & set(groups.values()):
                groups.update(own)
                members.append(pool)
                break
        else:
            found.append((own, [pool]))
    return sorted((members for _, members in found), key=len, reverse=True)
