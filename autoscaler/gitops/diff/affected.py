"""Lists the clusters, pools and offers that a change affects."""

from collections.abc import Iterator, Sequence

from autoscaler.errors import UserError
from autoscaler.fleet import Fleet
from autoscaler.gitops.addons import addon_parts
from autoscaler.gitops.diff.entries import DiffEntry
from autoscaler.gitops.diff.settings import Setting
from autoscaler.gitops.promotion.files import promotion_components
from autoscaler.manifests.cluster import cluster_manifests
from autoscaler.manifests.guards import guard_manifests
from autoscaler.manifests.policy import admission_policies

_NOT_RENDERED = ("accounts", "currency", "scheduling")


def touched_clusters(old: Fleet, new: Fleet, settings: Sequence[Setting]) -> Iterator[DiffEntry]:
    clusters = {s.cluster for s in settings if s.cluster}
    pools = {s.pool for s in settings if s.pool and not s.cluster}
    shared = [s.path for s in settings if not (s.pool or s.cluster)]
    accounts = {path[1] for path in shared if path[0] == "accounts" and len(path) > 1}
    everywhere = any(path[0] not in _NOT_RENDERED for path in shared)
    for name in sorted(old.clusters | new.clusters):
        before, after = old.clusters.get(name), new.clusters.get(name)
        if not (before and after):
            yield DiffEntry("Added" if after else "Removed", clusters=(name,))
            continue
        edited = name in clusters or before.pools.keys() != after.pools.keys()
        edited = edited or not pools.isdisjoint(after.pools)
        if (edited or everywhere) and _rendered(old, name) != _rendered(new, name):
            yield DiffEntry("Manifests change", clusters=(name,))
        elif edited or after.account in accounts:
            yield DiffEntry("Only terms change", clusters=(name,))


def pools_and_offers(old: Fleet, new: Fleet) -> Iterator[DiffEntry]:
    for pool in sorted(old.pools | new.pools):
        before, after = (set(fleet.terms.get(pool, ())) for fleet in (old, new))
        if pool not in old.pools or pool not in new.pools:
            what = "Added" if pool in new.pools else "Removed"
            yield DiffEntry(what, pools=(pool,), clusters=tuple(before | after))
            continue
        for what, where in (("Newly offered", after - before), ("Withdrawn", before - after)):
            if where:
                yield DiffEntry(what, pools=(pool,), clusters=tuple(where))


def _rendered(fleet: Fleet, cluster: str) -> object:
    renderers = (
        cluster_manifests,
        admission_policies,
        guard_manifests,
        addon_parts,
        promotion_components,
    )
    try:
        return [render(fleet, cluster) for render in renderers]
    # `render` reports the error, and the change that fixes it still needs a diff.
    except UserError as error:
        return str(error)
