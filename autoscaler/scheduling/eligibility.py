"""Whether a cluster may take a pool's runners at all, however much room it has."""

from collections.abc import Iterator

from autoscaler.fleet.quantities import how_many_fit
from autoscaler.model.runners import RetireReason
from autoscaler.scheduling.backoff import Backoff
from autoscaler.scheduling.maintenance import closing
from autoscaler.scheduling.probation import bar
from autoscaler.scheduling.reasons import Reason
from autoscaler.scheduling.snapshot import Snapshot

GITHUB_RUNNERS_PER_GROUP = 10_000


def ruled_out(snapshot: Snapshot, cluster: str, pool: str) -> Reason | None:
    """By the operator, as opposed to by money or a fault."""
    spec, terms = snapshot.fleet.clusters[cluster], snapshot.fleet.terms[pool][cluster]
    if snapshot.restrictions.admissions and (reason := bar(snapshot, cluster, pool)):
        return reason
    if snapshot.cordons and (cordon := snapshot.cordon(cluster, pool)):
        return Reason.DRAINING if cordon.drain else Reason.CORDONED
    if not spec.weight:
        return Reason.ZERO_WEIGHT
    if how_many_fit(terms.size, snapshot.fleet.ceilings[cluster]) == 0:
        return Reason.TOO_SMALL
    return None


def obstacle(snapshot: Snapshot, cluster: str, pool: str) -> Reason | None:
    if reason := ruled_out(snapshot, cluster, pool):
        return reason
    if snapshot.restrictions.windows and closing(snapshot, cluster, pool):
        return Reason.MAINTENANCE
    terms, account = snapshot.fleet.terms[pool][cluster], snapshot.payer(cluster, pool)
    if account and not (balance := snapshot.balances[account]).funded:
        return Reason.CASH_LIMIT if balance.cash_limit else Reason.NO_CREDIT
    if snapshot.observing:
        return None
    view = snapshot.view(cluster)
    if not view.reachable:
        return Reason.UNREACHABLE
    if view.templates.get(key := (terms.namespace, pool), "missing") is not None:
        rollout = snapshot.rollouts.get((cluster, pool))
        if not (key in view.templates and rollout and rollout.gone_back):
            return Reason.NO_TEMPLATE
    if terms.namespace in view.gateway_problems:
        return Reason.NO_GATEWAY_TOKEN
    if (backoff := snapshot.backoffs.get((cluster, pool))) and snapshot.now < backoff.until:
        return Reason.BACKING_OFF
    return None


def ceiling(snapshot: Snapshot, cluster: str, pool: str) -> int:
    """The most runners of this pool that the cluster could hold if it ran nothing else."""
    terms = snapshot.fleet.terms[pool][cluster]
    fit = how_many_fit(terms.size, snapshot.fleet.ceilings[cluster])
    return _least(fit, terms.offer.max_runners)


def usable_capacity(snapshot: Snapshot, pool: str) -> int:
    """What the pool could hold on the clusters that can run it now."""
    usable = (c for c in snapshot.fleet.terms[pool] if obstacle(snapshot, c, pool) is None)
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
        if obstacle(snapshot, cluster, pool) is None:
            total += max(ceiling(snapshot, cluster, pool) - busy_by_cluster.get(cluster, 0), 0)
    return max(_least(total, snapshot.fleet.pools[pool].max_runners), 1)


def _least(*limits: int | None) -> int:
    return min(limit for limit in (*limits, GITHUB_RUNNERS_PER_GROUP) if limit is not None)
