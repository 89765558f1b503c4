"""Turn a cluster's offer rules into one explicit offer for each pool that they select."""

from collections.abc import Iterator, Mapping
from typing import Any

from autoscaler.errors import suggest
from autoscaler.fleet.inheritance import matches_any, merged
from autoscaler.fleet.problems import Problem
from autoscaler.fleet.tree import Map, Origin, as_map, as_seq, problem_at

_SELECTORS = ("match", "tags", "exclude", "exclude_tags")

Tags = Mapping[str, set[str]]
"""The tags of each pool, by pool name."""


def tags_by_pool(pools: Map) -> Tags:
    return {name: set(_words(as_map(pool), "tags")) for name, pool in pools.items()}


def with_offers(cluster: Map, at: Origin, tags: Tags, defaults: Any) -> Map:
    """Return the cluster with its rules expanded into offers.

    An explicit offer overrides the rules, later rules override earlier ones, and all override the
    default offer.
    """
    explicit, result = cluster.get("pools"), cluster.without("offers", "exclude")
    if not isinstance(explicit, Map | None):
        return result
    offers = Map()

    def add(pool: str, terms: Any, origin: Origin) -> None:
        so_far = offers.get(pool, as_map(defaults))
        offers.put(pool, so_far if terms is None else merged(so_far, terms), origin)

    never = _words(cluster, "exclude")
    for rule, origin in as_seq(cluster, "offers").entries():
        if isinstance(rule, Map):
            terms = rule.without(*_SELECTORS)
            for pool in _selected(rule, tags):
                if not matches_any(pool, never):
                    add(pool, terms, origin)
    for pool, terms in as_map(explicit).items():
        add(pool, terms, as_map(explicit).origins[pool])
    result.put("pools", offers, cluster.origins.get("pools", at))
    return result


def dangling_selectors(cluster: Map, tags: Tags) -> Iterator[Problem]:
    """Report selectors that match no pool, since they are most likely misspelt."""
    yield from _dangling(cluster.where(lambda key: key == "exclude"), tags)
    for rule, origin in as_seq(cluster, "offers").entries():
        if problems := list(_dangling(as_map(rule), tags)):
            yield from problems
        elif not _selected(as_map(rule), tags):
            fix = "A pool must have all of a rule's tags: for either, write two rules."
            yield problem_at(origin, "the rule selects no pool", fix)


def _dangling(holder: Map, tags: Tags) -> Iterator[Problem]:
    known = set().union(*tags.values())
    for key in ("match", "tags"):
        if key in holder and not holder[key]:
            yield problem_at(holder.origins[key], "is empty", "Remove it to select every pool.")
    for key in _SELECTORS:
        for word, origin in as_seq(holder, key).entries():
            if not isinstance(word, str):
                continue
            if key.endswith("tags") and word not in known:
                yield problem_at(origin, f"no pool has the tag '{word}'", suggest(word, known))
            elif not key.endswith("tags") and not any(matches_any(pool, [word]) for pool in tags):
                yield problem_at(origin, f"no pool fits '{word}'", suggest(word, tags))


def _selected(rule: Map, tags: Tags) -> list[str]:
    match, wanted, exclude, unwanted = (_words(rule, key) for key in _SELECTORS)
    return [
        pool
        for pool, its_tags in tags.items()
        if (not match or matches_any(pool, match))
        and its_tags.issuperset(wanted)
        and its_tags.isdisjoint(unwanted)
        and not matches_any(pool, exclude)
    ]


def _words(parent: Map, key: str) -> list[str]:
    return [word for word in as_seq(parent, key) if isinstance(word, str)]
