"""Where the money is heading: what will lapse, and when it runs out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

from autoscaler.credits.balances import Balance
from autoscaler.credits.settlement import SettledDay
from autoscaler.model.adjustments import GrantTerms
from autoscaler.model.money import SECONDS_PER_DAY, day_of, midnight

PACE_DAYS = 7


@dataclass(frozen=True, slots=True)
class PlannedGrant:
    scarce: bool
    """More of it would save cash, so the scheduler steers toward spending all of it."""
    lapses: float


PlannedGrants = Mapping[str, Mapping[GrantTerms, PlannedGrant]]
"""By account."""


@dataclass(frozen=True, slots=True)
class GrantForecast:
    grant: GrantTerms
    left: float
    lapses: float | None
    """What is expected to be left at expiry. None while there is nothing to go by."""
    runs_out: date | None = None


@dataclass(frozen=True)
class BalanceForecast:
    pace: float | None
    """Charges per day over the last week. None until there is a whole day to go by."""
    grants: Sequence[GrantForecast] = field(default_factory=tuple)

    def first_day_without_credit(self, today: date) -> date | None:
        """None if that is today."""
        day = today
        for ahead in sorted(self.grants, key=lambda ahead: ahead.grant.starts):
            if ahead.grant.starts <= day:
                spent = ahead.runs_out + timedelta(days=1) if ahead.runs_out else date.max
                day = max(day, min(spent, ahead.grant.expires))
        return day if day > today else None


def pace_of(days: Sequence[SettledDay], fleet_state_opened: date, today: date) -> float | None:
    """Whole days only, and so not the one on which the books were opened."""
    first = max(today - timedelta(days=PACE_DAYS), fleet_state_opened + timedelta(days=1))
    if first >= today:
        return None
    return (
        float(sum(day.charged for day in days if first <= day.day < today)) / (today - first).days
    )


def forecast_balance(
    balance: Balance,
    pace: float | None,
    now: float,
    planned: Mapping[GrantTerms, PlannedGrant] | None = None,
) -> BalanceForecast:
    """The recent pace decides, unless the plan will change it or there is none to go by."""
    left = {index: float(amount) for index, (_, amount) in enumerate(balance.grants)}
    runs_out: dict[int, date] = {}
    edges = sorted({midnight(d) for g, _ in balance.grants for d in (g.starts, g.expires)})
    began = now
    for edge in (edge for edge in edges if edge > now and pace):
        for index, (grant, _) in enumerate(balance.grants):
            if pace and left[index] and midnight(grant.starts) <= began < midnight(grant.expires):
                lasts = left[index] / pace * SECONDS_PER_DAY
                if began + lasts <= edge:
                    left[index], began = 0, began + lasts
                    runs_out[index] = day_of(began)
                else:
                    left[index] -= pace * (edge - began) / SECONDS_PER_DAY
                    break
        began = edge

    def of_grant(index: int, grant: GrantTerms, amount: float) -> GrantForecast:
        # The plan knows nothing of faults, so in the last week only the pace is believed.
        far = pace is None or (grant.expires - balance.today).days > PACE_DAYS
        if far and (plan := (planned or {}).get(grant)) and (plan.scarce or not pace):
            return GrantForecast(grant, amount, plan.lapses)
        return GrantForecast(
            grant, amount, None if pace is None else left[index], runs_out.get(index)
        )

    return BalanceForecast(
        pace, [of_grant(i, g, float(n)) for i, (g, n) in enumerate(balance.grants)]
    )


def first_unfunded_day(
    balances: Iterable[Balance],
    pace: float,
    today: date,
    within_days: int,
    prepaid: Callable[[date], bool],
) -> date | None:
    """For accounts that cover for each other, so that one's load moves on as it runs dry."""
    balances = list(balances)
    grants = sorted((pair for b in balances for pair in b.grants), key=lambda pair: pair[0].expires)
    left = [float(amount) for _, amount in grants]
    cash = sum(max(float(b.cash_limit) - float(b.cash_this_month), 0) for b in balances)
    for day in (today + timedelta(days=ahead) for ahead in range(within_days + 1)):
        if day.day == 1 and day != today:
            cash = sum(float(balance.cash_limit) for balance in balances)
        if prepaid(day):
            continue
        live = [index for index, (g, _) in enumerate(grants) if g.starts <= day < g.expires]
        if cash + sum(left[index] for index in live) <= pace:
            return day
        due = pace
        for index in live:
            drawn = min(due, left[index])
            left[index], due = left[index] - drawn, due - drawn
        cash -= due
    return None
