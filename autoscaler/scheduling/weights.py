"""The proportional strategy: a cluster's share is operator weight x credit x capacity."""

from collections import Counter
from dataclasses import dataclass

from autoscaler.scheduling.board import Board
from autoscaler.scheduling.reasons import Reason
from autoscaler.scheduling.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class Weights:
    operator: float
    credit: float
    capacity: float

    @property
    def product(self) -> float:
        return self.operator * self.credit * self.capacity


@dataclass(frozen=True)
class Appraisal:
    """Every cluster that offers a pool is in one of the two mappings."""

    weights: dict[str, Weights]
    passed_over: dict[str, Reason]

    @property
    def shares(self) -> dict[str, float]:
        total = sum(weights.product for weights in self.weights.values())
        return {cluster: weights.product / total for cluster, weights in self.weights.items()}


def appraise(board: Board, pool: str) -> Appraisal:
    fleet = board.snapshot.fleet
    refusals = {cluster: board.refusal(cluster, pool) for cluster in fleet.terms[pool]}
    passed_over = {cluster: reason for cluster, reason in refusals.items() if reason}
    candidates = [cluster for cluster in refusals if cluster not in passed_over]

    credit = _credit_weights(candidates, board.snapshot)
    if credit:
        passed_over |= {c: Reason.COSTS_CASH for c in candidates if c not in credit}
    else:
        credit = dict.fromkeys(candidates, 1.0)
    weights = {
        c: Weights(float(fleet.clusters[c].weight), credit[c], board.free_fraction(c, pool))
        for c in credit
    }
    return Appraisal(weights, passed_over)


def _credit_weights(clusters: list[str], snapshot: Snapshot) -> dict[str, float]:
    """Credit left per day left, relative to the best funded. Clusters on cash are left out."""
    accounts = {cluster: snapshot.fleet.clusters[cluster].account for cluster in clusters}
    per_cluster = {
        account: snapshot.balances[account].credit_per_day(snapshot.now) / sharing
        for account, sharing in Counter(accounts.values()).items()
        if account and snapshot.balances[account].live_grants
    }
    best = max(per_cluster.values(), default=1.0)
    return {
        cluster: per_cluster[account] / best if account else 1.0
        for cluster, account in accounts.items()
        if not account or account in per_cluster
    }
