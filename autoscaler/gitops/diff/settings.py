"""Finds every value that differs between two expanded fleets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from autoscaler.fleet import CheckResult
from autoscaler.fleet.problems import KeyPath, dotted
from autoscaler.gitops.diff.entries import DiffEntry

Values = dict[KeyPath, Any]


@dataclass(frozen=True)
class Setting:
    """One key's old and new value. None means that the key is not set."""

    path: KeyPath
    """The key's path, relative to its pool, cluster or offer if it has one."""
    before: Any
    after: Any
    pool: str | None
    cluster: str | None

    def entry(self, what: str = "") -> DiffEntry:
        pools, clusters = (self.pool,) if self.pool else (), (self.cluster,) if self.cluster else ()
        return DiffEntry(what, dotted(self.path), self.before, self.after, pools, clusters)


def values_of(report: CheckResult) -> Values:
    """Every value that is written or inherited, by path. Prices derived from rates are left out."""
    data = report.expanded()
    for name, cluster in report.require().clusters.items():
        for pool, offer in cluster.pools.items():
            if offer.price_per_hour is None:
                (data["clusters"][name]["pools"][pool] or {}).pop("price_per_hour", None)
    return dict(_leaves(data, ()))


def changed_settings(old: Values, new: Values) -> Iterator[Setting]:
    for path in new | old:
        before, after = old.get(path), new.get(path)
        if before == after and type(before) is type(after):
            continue
        match path:
            case ("clusters", str(cluster), "pools", str(pool), *rest):
                setting = Setting(tuple(rest), before, after, pool, cluster)
            case ("clusters", _, "pools"):
                continue
            case ("clusters", str(cluster), *rest):
                setting = Setting(tuple(rest), before, after, None, cluster)
            case ("pools", str(pool), *rest):
                setting = Setting(tuple(rest), before, after, pool, None)
            case _:
                setting = Setting(path, before, after, None, None)
        # An empty path is a whole entry added or removed, which is reported separately.
        if setting.path:
            yield setting


def _leaves(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for index, item in enumerate(value):
            yield from _leaves(item, (*path, index))
    else:
        yield path, "null" if value is None else value  # in a pod's overrides, null removes a key
