"""The lowest-cash strategy: the cluster whose runner costs the least cash in the end."""

from collections.abc import Collection
from math import inf

from autoscaler.scheduling.board import Board
from autoscaler.scheduling.reasons import BRIEF, Reason

ABOUT_EQUAL = 0.02
"""Costs tie if they differ by no more than this part of the pool's price."""
_EQUAL = 0.001
"""The same between accounts whose shadow prices differ, since those have split the hairs."""


def cash_cost(board: Board, cluster: str, pool: str) -> float:
    """An hour's price, times the shadow price of the account that pays it."""
    return board.budget.price(cluster, pool) * _shadow_price(board, cluster, pool)


def cheapest(board: Board, pool: str, candidates: Collection[str]) -> dict[str, Reason | None]:
    """For each candidate, why it is passed over, if it is."""
    plain = {cluster: cash_cost(board, cluster, pool) for cluster in candidates}
    scale = _scale(board, pool, min(plain.values()))
    costs, best = {}, inf
    for cluster in sorted(plain, key=plain.__getitem__):
        if plain[cluster] > best + ABOUT_EQUAL * scale:
            break
        costs[cluster] = plain[cluster] + _cost_to_gpus(board, cluster, pool)
        best = min(best, costs[cluster])

    near = {
        c: _shadow_price(board, c, pool) for c in costs if costs[c] <= best + ABOUT_EQUAL * scale
    }
    winning = {near[cluster] for cluster in near if costs[cluster] <= best + _EQUAL * scale}
    ties = [cluster for cluster in near if near[cluster] in winning]
    # Credit that is saved for later may lapse, which cash cannot.
    on_credit = [cluster for cluster in ties if not _on_cash(board, cluster, pool)]
    chosen = on_credit or ties

    def reason(cluster: str) -> Reason:
        if costs.get(cluster, 0) > plain[cluster] and plain[cluster] <= best:
            return Reason.KEPT_FOR_GPUS
        paying = on_credit and _on_cash(board, cluster, pool)
        return Reason.COSTS_CASH if paying else Reason.COSTS_MORE

    return {cluster: None if cluster in chosen else reason(cluster) for cluster in candidates}


def worth_waiting_for(board: Board, pool: str, chosen: Collection[str]) -> str | None:
    """The cheapest cluster that lacks only room, if it is cheaper than the chosen ones."""
    crowded = [c for c in board.snapshot.fleet.terms[pool] if board.refusal(c, pool) in BRIEF]
    if not (crowded and chosen):
        return None
    best = min(crowded, key=lambda cluster: cash_cost(board, cluster, pool))
    cost, now = cash_cost(board, best, pool), min(cash_cost(board, c, pool) for c in chosen)
    return best if cost + ABOUT_EQUAL * _scale(board, pool, cost) < now else None


def _scale(board: Board, pool: str, cost: float) -> float:
    prices = (board.budget.price(cluster, pool) for cluster in board.snapshot.fleet.terms[pool])
    return max(min(filter(None, prices), default=0), cost)


def _shadow_price(board: Board, cluster: str, pool: str) -> float:
    snapshot = board.snapshot
    if not (snapshot.outlook and (account := snapshot.payer(cluster, pool))):
        return 0
    planned = round(snapshot.outlook.shadow_prices.get(account, 0), 4)
    # Credit may have run out since the plan was made.
    return planned if snapshot.balances[account].live_grants else max(planned, 1)


def _on_cash(board: Board, cluster: str, pool: str) -> bool:
    account = board.snapshot.fleet.clusters[cluster].account
    paid = account and board.budget.price(cluster, pool)
    return bool(paid and account and not board.snapshot.balances[account].live_grants)


def _cost_to_gpus(board: Board, cluster: str, pool: str) -> float:
    """What GPU jobs would pay extra elsewhere, if this runner took the CPUs beside idle GPUs."""
    rivals = board.snapshot.fleet.device_pools[cluster]
    if pool in rivals:
        return 0
    cost = 0.0
    for rival in rivals:
        if (stranded := _stranded(board, cluster, pool, rival)) and not board.obstacle(
            cluster, rival
        ):
            others = board.snapshot.fleet.terms[rival]
            elsewhere = (c for c in others if c != cluster and not board.refusal(c, rival))
            next_best = min((cash_cost(board, c, rival) for c in elsewhere), default=inf)
            cost = max(cost, stranded * (next_best - cash_cost(board, cluster, rival)))
    return cost


def _stranded(board: Board, cluster: str, pool: str, rival: str) -> float:
    """How many of the rival's runners, of those that may be wanted, would cease to fit."""
    snapshot, size, used = board.snapshot, board.size(cluster, pool), board.used[cluster]
    ceilings, peaks = snapshot.fleet.ceilings[cluster], snapshot.outlook and snapshot.outlook.peaks
    before = after = peaks.get(rival, inf) - board.runners(cluster, rival) if peaks else inf
    for name, need in board.size(cluster, rival).items():
        if need and name in ceilings:
            free = ceilings[name] - used.get(name, 0)
            before = min(before, free // need if "/" in name else free / need)
            after = min(after, (free - size.get(name, 0)) / need)
    return max(before - max(after, 0), 0)
