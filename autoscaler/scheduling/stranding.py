"""What it costs to take the CPUs or memory beside a cluster's idle GPUs."""

from collections.abc import Callable, Mapping
from functools import cached_property
from heapq import nsmallest
from math import ceil, inf
from typing import NamedTuple

from autoscaler.fleet import Resources
from autoscaler.scheduling.budget import Budget
from autoscaler.scheduling.reasons import BRIEF, Reason
from autoscaler.scheduling.snapshot import Snapshot

Refusal = Callable[[str, str], Reason | None]

_WAITING = 10
_USABLE = {None, *BRIEF}


class _Claim(NamedTuple):
    """GPU runners of one size that still fit."""

    size: tuple[tuple[str, int], ...]
    runners: float


class Stranding:
    def __init__(
        self,
        snapshot: Snapshot,
        budget: Budget,
        used: Mapping[str, Resources],
        runners: Mapping[tuple[str, str], int],
    ) -> None:
        self._snapshot, self._budget = snapshot, budget
        self._used, self._runners = used, runners
        self._claims: dict[str, dict[_Claim, float]] = {}
        self._cheapest: dict[str, list[tuple[float, str]]] = {}

    def cost(self, cluster: str, pool: str, refusal: Refusal) -> float:
        """What GPU jobs would pay extra elsewhere, for an hour of one more runner here."""
        fleet, cost = self._snapshot.fleet, 0.0
        if pool in fleet.device_pools[cluster]:
            return cost
        if cluster not in self._claims:
            self._claims[cluster] = self._gains(cluster, refusal)
        size = fleet.terms[pool][cluster].size
        for claim, gain in self._claims[cluster].items():
            after = min((self._free(cluster, r) - size.get(r, 0)) / need for r, need in claim.size)
            if (stranded := claim.runners - max(after, 0)) > 0:
                cost = max(cost, stranded * gain)
        return cost

    def forget(self, cluster: str) -> None:
        """A runner has been placed there."""
        self._claims.pop(cluster, None)

    def _gains(self, cluster: str, refusal: Refusal) -> dict[_Claim, float]:
        gains: dict[_Claim, float] = {}
        for pool in self._snapshot.fleet.device_pools[cluster]:
            claim = self._claim(cluster, pool)
            # If it lacks only CPUs, these come back as CPU jobs end, and must then be kept.
            if claim.size and claim.runners > 0 and refusal(cluster, pool) in _USABLE:
                saving = self._next_best(cluster, pool, refusal) - self._budget.cash_cost(
                    cluster, pool
                )
                saving = self._price_of_waiting(pool) if saving == inf else saving
                gain = saving * self._chance(cluster, pool, claim)
                gains[claim] = max(gains.get(claim, 0), gain)
        return {claim: gain for claim, gain in gains.items() if gain}

    def _claim(self, cluster: str, pool: str) -> _Claim:
        fleet = self._snapshot.fleet
        needs = fleet.terms[pool][cluster].size.items()
        size = tuple((r, need) for r, need in needs if need and r in fleet.ceilings[cluster])
        fits = (
            self._free(cluster, r) // need if "/" in r else self._free(cluster, r) / need
            for r, need in size
        )
        return _Claim(size, min(fits, default=0))

    def _chance(self, cluster: str, pool: str, claim: _Claim) -> float:
        """That the last of them will be wanted."""
        outlook = self._snapshot.outlook
        if not (outlook and outlook.soon and pool in outlook.soon):
            return 1
        return outlook.soon[pool].chance_of(
            self._runners.get((cluster, pool), 0) + ceil(claim.runners)
        )

    def _price_of_waiting(self, pool: str) -> float:
        """What an hour counts as for a job that has nowhere else to go."""
        return _WAITING * (
            max(self._budget.price(c, pool) for c in self._snapshot.fleet.terms[pool])
            or self._dearest
        )

    @cached_property
    def _dearest(self) -> float:
        offers = (
            terms
            for by_cluster in self._snapshot.fleet.terms.values()
            for terms in by_cluster.values()
        )
        return float(max(terms.price_per_hour for terms in offers)) or 1

    def _next_best(self, cluster: str, pool: str, refusal: Refusal) -> float:
        if pool not in self._cheapest:
            open_ = (c for c in self._snapshot.fleet.terms[pool] if not refusal(c, pool))
            self._cheapest[pool] = nsmallest(
                2, ((self._budget.cash_cost(c, pool), c) for c in open_)
            )
        return next((cost for cost, other in self._cheapest[pool] if other != cluster), inf)

    def _free(self, cluster: str, resource: str) -> int:
        return self._snapshot.fleet.ceilings[cluster][resource] - self._used[cluster].get(
            resource, 0
        )
