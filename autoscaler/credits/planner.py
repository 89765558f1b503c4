"""Plan the least cash that serves the forecast, and read off what each account's money is worth.

The plan's own allocation is never followed, since real jobs come in bursts that no forecast has.
Placement follows its shadow prices, and the next plan corrects for where that led.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from math import inf
from typing import NamedTuple

import numpy as np

from autoscaler.credits.forecast import Floats, Forecast, Indices, forecast, hour_of_week
from autoscaler.credits.horizon import Horizon, horizon
from autoscaler.credits.outlook import Outlook, Situation
from autoscaler.credits.program import Program, Solution
from autoscaler.credits.prospects import PlannedGrant
from autoscaler.model.adjustments import GrantTerms
from autoscaler.model.money import midnight

TIME_LIMIT_SECONDS = 60
_MOST_VARIABLES = 60_000

_UNSERVED_COST = 10
"""What a runner that nobody can pay for counts as, in multiples of its pool's highest price."""
_BROKEN_SHARE_COST = 3
_EARLY_SHARE, _EARLY_SECONDS = 0.05, 8 * 3600
"""Each grant is paced to run out this much before it expires: late is lost, and early is not."""
_KEEPING_WORTH, _KEEPING_DAYS = 0.1, 90
"""Credit that outlasts the first grant to expire by this long is worth this much even unspent."""
_PEAK_DEVIATIONS, _PEAK_HOURS = 3, 3


class _Offer(NamedTuple):
    cluster: str
    pool: str
    account: str | None


@dataclass(frozen=True)
class _Source:
    """A grant, or a month's cash."""

    account: str
    grant: GrantTerms | None
    amount: float
    worth: float
    periods: Indices
    draws: Indices
    limit: Indices


def plan_credits(situation: Situation) -> Outlook:
    """Raises NoSolutionError."""
    pools = list(situation.fleet.pools)
    expected = forecast(situation.work, pools, situation.now)
    offers = [
        _Offer(cluster, pool, situation.fleet.clusters[cluster].account)
        for row, pool in enumerate(pools)
        for cluster in situation.fleet.terms[pool]
        if expected.mean[row].any() and (cluster, pool) not in situation.closed
    ]
    ahead = _horizon(situation, expected, len(offers))
    program = Program()
    bills = {name: program.limits(np.zeros(len(ahead.days))) for name in situation.balances}
    sources = _add_money(program, situation, ahead, bills)
    if offers:
        _add_runners(program, situation, ahead, offers, bills)
    peaks = _peaks(expected, pools, situation.now)
    if not sources:
        return Outlook(situation.now, {}, {}, peaks)
    return _read(program.solve(TIME_LIMIT_SECONDS), sources, situation.now, peaks, expected)


def _horizon(situation: Situation, expected: Forecast, offers: int) -> Horizon:
    balances, clusters = situation.balances.values(), situation.fleet.clusters.values()
    dates = [day for b in balances for g, _ in b.grants for day in (g.starts, g.expires)]
    for prepaid in (nodes.prepaid for c in clusters for nodes in c.node_pools.values()):
        dates += (prepaid.starts, prepaid.expires) if prepaid else ()
    by_month = any(0 < balance.cash_limit < inf for balance in balances)
    most_slots = _MOST_VARIABLES // max(offers, 1)
    return horizon(expected, situation.now, dates, by_month=by_month, most_slots=most_slots)


def _add_money(
    program: Program, situation: Situation, ahead: Horizon, bills: dict[str, Indices]
) -> list[_Source]:
    sources = []

    def add(
        account: str, grant: GrantTerms | None, amount: float, worth: float, periods: Indices
    ) -> None:
        draws = program.variables(np.full(len(periods), worth))
        limit = program.limits(amount * _haste(grant, situation.now, ahead) if grant else amount)
        program.count(draws, bills[account][periods], -1)
        program.count(draws, limit)
        sources.append(_Source(account, grant, amount, worth, periods, draws, limit))

    months = np.array([day.year * 12 + day.month for day in ahead.days])
    expiries = [g.expires for balance in situation.balances.values() for g, _ in balance.grants]
    for name, balance in situation.balances.items():
        for grant, left in balance.grants:
            worth = _KEEPING_WORTH * min((grant.expires - min(expiries)).days / _KEEPING_DAYS, 1)
            add(name, grant, float(left), worth, ahead.meets(grant.starts, grant.expires))
        for month in np.unique(months) if balance.cash_limit else ():
            periods = np.flatnonzero(months == month)
            # A far period may stand for several months.
            length = (ahead.edges[periods[-1] + 1] - ahead.edges[periods[0]]) / (30 * 86400)
            spent = float(balance.cash_this_month) if month == months[0] else 0
            add(
                name,
                None,
                max(float(balance.cash_limit) * max(round(length), 1) - spent, 0),
                1,
                periods,
            )
    return sources


def _haste(grant: GrantTerms, now: float, ahead: Horizon) -> float:
    """The factor on a grant's amount that paces it to end early, within the horizon or beyond."""
    begins = max(midnight(grant.starts), now)
    lasts = midnight(grant.expires) - begins
    in_sight = float(np.clip((ahead.edges[-1] - begins) / lasts, 0, 1))
    return in_sight / max(1 - _EARLY_SHARE - _EARLY_SECONDS / lasts, 0.01)


def _add_runners(
    program: Program,
    situation: Situation,
    ahead: Horizon,
    offers: list[_Offer],
    bills: dict[str, Indices],
) -> None:
    """One variable for each slot and offer: how many runners it has at once."""
    fleet, hours = situation.fleet, ahead.hours[:, None]
    terms = [fleet.terms[offer.pool][offer.cluster] for offer in offers]
    most = [inf if t.offer.max_runners is None else t.offer.max_runners for t in terms]
    runners = program.variables(np.zeros((len(hours), len(offers))), most)

    row_of = {pool: row for row, pool in enumerate(fleet.pools)}
    pools = np.array([row_of[offer.pool] for offer in offers])
    prices = np.array([_prices(situation, offer, ahead.days) for offer in offers]).T
    dearest = np.zeros(len(row_of))
    np.maximum.at(dearest, pools, prices.max(axis=0))
    dearest[dearest == 0] = dearest.max()

    limits = [
        inf if pool.max_runners is None else pool.max_runners for pool in fleet.pools.values()
    ]
    demand = np.minimum(ahead.demand, limits)
    served = program.limits(-demand)
    program.count(runners, served[:, pools], -1)
    program.count(program.variables(hours * dearest * _UNSERVED_COST), served, -1)

    users: defaultdict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for column, (offer, its) in enumerate(zip(offers, terms, strict=True)):
        for resource, ceiling in fleet.ceilings[offer.cluster].items():
            if need := its.size.get(resource):
                users[offer.cluster, resource][column] = need / ceiling
    for parts in users.values():
        program.count(
            runners[:, list(parts)], program.limits(np.ones_like(hours)), [*parts.values()]
        )

    payers = np.array([offer.account or "" for offer in offers])
    for name, bill in bills.items():
        own = np.flatnonzero(payers == name)
        program.count(
            runners[:, own], bill[ahead.period, None], prices[ahead.period][:, own] * hours
        )
        if share := float(fleet.accounts[name].min_share):
            offered, position = np.unique(pools[own], return_inverse=True)
            promised = program.limits(-share * demand[:, offered])
            program.count(runners[:, own], promised[:, position], -1)
            broken = program.variables(hours * dearest[offered] * _BROKEN_SHARE_COST)
            program.count(broken, promised, -1)


def _prices(situation: Situation, offer: _Offer, days: list[date]) -> Floats:
    terms = situation.fleet.terms[offer.pool][offer.cluster]
    ratio = situation.balances[offer.account].ratios.get(offer.cluster, 1) if offer.account else 1
    if not terms.savings:
        return np.full(len(days), float(terms.price_per_hour) * ratio)
    return np.array([float(terms.price_on(day)) * ratio for day in days])


def _peaks(expected: Forecast, pools: list[str], now: float) -> dict[str, float] | None:
    if expected.hours_seen < 24:
        return None
    soon = hour_of_week(int(now // 3600) + np.arange(_PEAK_HOURS))
    peaks = (expected.mean + _PEAK_DEVIATIONS * expected.deviation)[:, soon].max(axis=1)
    return dict(zip(pools, peaks.tolist(), strict=True))


def _read(
    solution: Solution,
    sources: list[_Source],
    now: float,
    peaks: dict[str, float] | None,
    expected: Forecast,
) -> Outlook:
    prices: dict[str, float] = {}
    grants: defaultdict[str, dict[GrantTerms, PlannedGrant]] = defaultdict(dict)
    for source in sources:
        scarcity = max(float(solution.savings[source.limit]), 0)
        if 0 in source.periods and source.amount:
            prices[source.account] = min(prices.get(source.account, inf), source.worth + scarcity)
        if source.grant and expected.hours_seen >= 24:
            lapses = max(source.amount - float(solution.values[source.draws].sum()), 0)
            scarce = scarcity > 1e-6
            grants[source.account][source.grant] = PlannedGrant(scarce, 0 if scarce else lapses)
    return Outlook(now, prices, dict(grants), peaks)
