"""Compares how many runners each pool can have, and finds labels that no pool would serve."""

from collections.abc import Iterator
from math import inf

from autoscaler.fleet import Fleet
from autoscaler.fleet.quantities import how_many_fit
from autoscaler.gitops.diff.entries import DiffEntry


def room_changes(old: Fleet, new: Fleet) -> Iterator[DiffEntry]:
    for pool in sorted(old.pools | new.pools):
        before, after = _room(old, pool), _room(new, pool)
        if before != after:
            was, now = ("unlimited" if count == inf else int(count) for count in (before, after))
            yield DiffEntry("Most runners, with the fleet to itself", None, was, now, (pool,))


def unserved_labels(old: Fleet, new: Fleet) -> Iterator[DiffEntry]:
    label_sets: dict[str, list[set[str]]] = {}
    for pool in filter(lambda pool: _room(new, pool), new.pools):
        labels = {label.casefold() for label in new.labels_of(pool)}
        label_sets.setdefault(_scope(new, pool), []).append(labels)
    for pool in filter(lambda pool: _room(old, pool), old.pools):
        here = label_sets.get(_scope(old, pool), [])
        served = set[str]().union(*here)
        kept = [label for label in old.labels_of(pool) if label.casefold() in served]
        for label in old.labels_of(pool):
            if label not in kept:
                yield DiffEntry("No pool can run", label, pools=(pool,))
        if kept and not any({label.casefold() for label in kept} <= labels for labels in here):
            yield DiffEntry("No one pool has all of", ", ".join(kept), pools=(pool,))


def offer_room(fleet: Fleet, pool: str, cluster: str) -> float:
    terms = fleet.terms[pool][cluster]
    limits = how_many_fit(terms.size, fleet.ceilings[cluster]), terms.offer.max_runners
    return min(inf if n is None else n for n in (*limits, fleet.pools[pool].max_runners))


def _room(fleet: Fleet, pool: str) -> float:
    """The most runners that a pool can have on clusters that are neither cordoned nor at weight
    0."""
    if pool not in fleet.pools:
        return 0
    clusters = ((name, fleet.clusters[name]) for name in fleet.terms[pool])
    total = sum(offer_room(fleet, pool, n) for n, c in clusters if c.weight and not c.cordoned)
    limit = fleet.pools[pool].max_runners
    return total if limit is None else min(total, limit)


def _scope(fleet: Fleet, pool: str) -> str:
    return fleet.target_of(pool).url.url.casefold()
