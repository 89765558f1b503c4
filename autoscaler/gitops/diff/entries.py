"""The entries that make up the output of `autoscaler diff`, and how similar ones are grouped."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class DiffEntry:
    """One line of a fleet diff: what changed, from what to what, and for which pools and
    clusters."""

    what: str
    """Fixed text from this package. Text from a fleet file goes only in the other fields."""
    subject: str | None = None
    before: Any = None
    after: Any = None
    pools: tuple[str, ...] = ()
    clusters: tuple[str, ...] = ()
    """If `pools` is set too, the entry applies to each of those pools on each of these clusters."""


def grouped(entries: Iterable[DiffEntry]) -> list[DiffEntry]:
    """Combine entries that differ only in their pools and clusters.

    One edit to a default can change thousands of offers, and is then still one entry.
    """
    alike: dict[str, tuple[DiffEntry, dict[tuple[str, ...], set[str]]]] = {}
    for entry in entries:
        key = repr((entry.what, entry.subject, entry.before, entry.after))
        key += repr((bool(entry.pools), bool(entry.clusters)))
        alike.setdefault(key, (entry, {}))[1].setdefault(entry.pools, set()).update(entry.clusters)
    result = []
    for first, clusters_by_pool in alike.values():
        pools_by_clusters: dict[tuple[str, ...], list[str]] = {}
        for pools, clusters in clusters_by_pool.items():
            pools_by_clusters.setdefault(tuple(sorted(clusters)), []).extend(pools)
        result += [
            replace(first, pools=tuple(sorted(pools)), clusters=clusters)
            for clusters, pools in pools_by_clusters.items()
        ]
    return result
