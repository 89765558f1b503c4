"""Which clusters can run a pool at all, and how many of its runners they could hold."""

from collections.abc import Iterator

from autoscaler.fleet.quantities import how_many_fit
from autoscaler.model.runners import RetireReason
from autoscaler.scheduling.backoff import Backoff
from autoscaler.scheduling.filters import Candidate, Scope, first_reason, in_scope
from autoscaler.scheduling.reasons import Reason
from autoscaler.scheduling.snapshot import Snapshot

GITHUB_RUNNERS_PER_GROUP = 10_000

_CONFIGURATION = in_scope(Scope.CONFIGURATION)
_BEFORE_ROOM = in_scope(Scope.CONFIGURATION, Scope.AVAILABILITY)


def excluded_by_operator(snapshot: Snapshot, cluster: str, pool: str) -> Reason | None:
    """Why the operator's own choices keep the pool off the cluster, if they do."""
    return first_reason(_CONFIGURATION, Candidate(snapshot, cluster, pool))


def unavailable(snapshot: Snapshot, cluster: str, pool: str) -> Reason | None:
    """Why the cluster can take none of the pool's runners, however much room it has."""
    return first_reason(_BEFORE_ROOM, Candidate(snapshot, cluster, pool))


def ceiling(snapshot: Snapshot, cluster: str, pool: str) -> int:
    """The most runners of this pool that the cluster could hold if it ran nothing else."""
    terms = snapshot.fleet.terms[pool][cluster]
    fit = how_many_fit(terms.size, snapshot.fleet.ceilings[cluster])
    return _least(fit, terms.offer.max_runners)


def usable_capacity(snapshot: Snapshot, pool: str) -> int:
    """What the pool could hold on the clusters that can run it now."""
    usable = (c for c in snapshot.fleet.terms[pool] if unavailable(snapshot, c, pool) is None)
    total = sum(ceiling(snapshot, cluster, pool) for cluster in usable)
    return _least(total, snapshot.fleet.pools[pool].max_runners)


def failing_offers(snapshot: Snapshot) -> Iterator[tuple[str, str, Backoff]]:
    """One stays so until a runner works there again, and does not come and go with probes."""
    for (cluster, pool), backoff in snapshot.backoffs.items():
        if backoff.fault and backoff.window == 1 and cluster in snapshot.fleet.terms.get(pool, ()):
            yield cluster, pool, backoff


def obsolete_pools(snapshot: Snapshot) -> set[str]:
    return {pool for _, pool, b in failing_offers(snapshot) if b.fault is RetireReason.OUTDATED}


def advertised_capacity(snapshot: Snapshot, pool: str, busy_by_cluster: dict[str, int]) -> int:
    """What GitHub is told. Never 0: jobs queued at 0 can stay unassigned after it is raised."""
    total = sum(busy_by_cluster.values())
    for cluster in snapshot.fleet.terms[pool]:
        if unavailable(snapshot, cluster, pool) is None:
            total += max(ceiling(snapshot, cluster, pool) - busy_by_cluster.get(cluster, 0), 0)
    return max(_least(total, snapshot.fleet.pools[pool].max_runners), 1)


def _least(*limits: int | None) -> int:
    return min(limit for limit in (*limits, GITHUB_RUNNERS_PER_GROUP) if limit is not None)
