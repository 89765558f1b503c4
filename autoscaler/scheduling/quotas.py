"""The ceilings that a cluster's owner has set, and how much of them the runners have taken.

A runner counts in full from the start, or its job's pod could be refused once it has a job.
Each of a namespace's ceilings is one more resource of its cluster, such as `cpu#ci-runners`.
"""

from collections import Counter, defaultdict
from functools import cached_property

from autoscaler.fleet import Resources
from autoscaler.fleet.quantities import added, how_many_fit
from autoscaler.model.runners import Runner
from autoscaler.scheduling.runner_index import QuotaGroup, quota_group_of
from autoscaler.scheduling.snapshot import Snapshot

_IN = "#"


def admits_none(snapshot: Snapshot, cluster: str, pool: str) -> bool:
    terms = snapshot.fleet.terms[pool][cluster]
    if not (quota := snapshot.view(cluster).quotas.get(terms.namespace)):
        return False
    return how_many_fit(added(*terms.claim), quota) == 0


def plain_names(resources: Resources) -> Resources:
    return {name.partition(_IN)[0]: amount for name, amount in resources.items()}


class Quotas:
    """Counts runners against the ResourceQuotas of clusters' owners during one pass."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._ceilings = {
            cluster: {
                name + _IN + namespace: amount
                for namespace, quota in quotas.items()
                for name, amount in quota.items()
            }
            for cluster in snapshot.fleet.clusters
            if (quotas := snapshot.view(cluster).quotas)
        }
        self._needs: dict[tuple[str, str], Resources] = {}

    def need(self, cluster: str, pool: str) -> Resources:
        """Of a new runner."""
        if cluster not in self._ceilings:
            return {}
        if (cluster, pool) not in self._needs:
            terms = self._snapshot.fleet.terms[pool][cluster]
            self._needs[cluster, pool] = self._capped(cluster, terms.namespace, added(*terms.claim))
        return self._needs[cluster, pool]

    def taken_by(self, runner: Runner) -> Resources:
        return self._taken(quota_group_of(runner)) if runner.cluster in self._ceilings else {}

    def _taken(self, shape: QuotaGroup) -> Resources:
        fleet, (cluster, namespace, pool, size, reserving) = self._snapshot.fleet, shape
        terms = fleet.terms.get(pool, {}).get(cluster)
        if terms is None or terms.namespace != namespace:
            # Its pool has left the fleet file. Those that share a namespace are alike.
            if not (alike := fleet.namespaces(cluster).get(namespace)):
                return {}
            terms = fleet.terms[alike[0]][cluster]
        claim = terms.claim_at(dict(size))
        return self._capped(cluster, namespace, added(*claim) if reserving else claim.pods)

    def lacking(self, cluster: str, pool: str, also_taken: Resources | None = None) -> Resources:
        """By how much one more runner would pass each ceiling."""
        if not (need := self.need(cluster, pool)):
            return need
        used, also, ceilings = self._used[cluster], also_taken or {}, self._ceilings[cluster]
        over = ((r, used[r] + also.get(r, 0) + n - ceilings[r]) for r, n in need.items())
        return {name: amount for name, amount in over if amount > 0}

    def overdrawn(self) -> dict[str, Counter[str]]:
        """By cluster, where an owner has lowered a ceiling to below what is there."""
        over = ((c, self._used[c] - Counter(ceilings)) for c, ceilings in self._ceilings.items())
        return {cluster: excess for cluster, excess in over if excess}

    def place(self, cluster: str, pool: str) -> None:
        if need := self.need(cluster, pool):
            self._used[cluster].update(need)

    @cached_property
    def _used(self) -> defaultdict[str, Counter[str]]:
        used = defaultdict[str, Counter[str]](Counter)
        for shape, count in self._snapshot.runner_index.shapes.items():
            if shape.cluster in self._ceilings:
                used[shape.cluster].update({r: count * n for r, n in self._taken(shape).items()})
        return used

    def _capped(self, cluster: str, namespace: str, claim: Resources) -> Resources:
        named = ((name + _IN + namespace, amount) for name, amount in claim.items() if amount)
        return {name: amount for name, amount in named if name in self._ceilings[cluster]}
