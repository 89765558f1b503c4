"""A statement's section on grants: their daily balances, and what will be left at expiry."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

from autoscaler.credits.balance_forecast import BalanceForecast
from autoscaler.credits.settlement import SettledDay
from autoscaler.credits.statement.figures import Json, money
from autoscaler.model.adjustments import GrantTerms


@dataclass(frozen=True)
class GrantHistory:
    """One account's grants as a statement shows them, with their past balances and forecast."""

    account: str
    days: Sequence[SettledDay]
    """The settled days, from the account's first in the ledger to today."""
    balance_forecast: BalanceForecast | None
    """None if the account has left the fleet file."""
    first: date
    """The period's first day. Grants that had expired by then are left out."""
    unknown: Collection[GrantTerms] = ()
    """Grants whose balance was lost with the ledger. They count as having nothing left."""

    def left_on(self, day: date) -> Fraction:
        """Returns the credit left at the end of that day, before any grant expires."""
        settled = bisect_right(self.days, day, key=lambda settled: settled.day)
        untouched = ((grant, Fraction(grant.amount)) for grant, _ in self.days[0].grants)
        grants = self.days[settled - 1].grants if settled else untouched
        live = (left for g, left in grants if g.starts <= day < g.expires and g not in self.unknown)
        return sum(live, Fraction())

    @cached_property
    def grants(self) -> list[Json]:
        today = self.days[-1].day
        ahead = list(self.balance_forecast.grants) if self.balance_forecast else []
        grants = []
        for terms, left in (*self._deleted_after_expiry(), *self.days[-1].grants):
            if terms.expires <= max(self.first, self.days[0].day):
                continue  # one that was over before the ledger began would seem to have lapsed
            lapses, runs_out = None if left and today < terms.expires else float(left), None
            if terms in self.unknown:
                left, lapses = Fraction(), None
            if expected := next((p for p in ahead if p.grant == terms and left), None):
                ahead.remove(expected)  # two grants may have the same terms
                lapses, runs_out = expected.lapses, expected.runs_out
            grants.append(
                {
                    "account": self.account,
                    "amount": float(terms.amount),
                    "starts": terms.starts.isoformat(),
                    "expires": terms.expires.isoformat(),
                    "state": _state(terms, today),
                    "left": money(left),
                    "left_at_expiry": None if lapses is None else money(lapses),
                    "runs_out": runs_out and runs_out.isoformat(),
                }
            )
        return grants

    @property
    def charted_from(self) -> date:
        """The first day of the burn-down chart.

        That is when the grants began, but not before the ledger did or an older grant expired.
        """
        starts = min((date.fromisoformat(g["starts"]) for g in self.grants), default=date.max)
        older = (g.expires for day in self.days for g, _ in day.grants if g.expires <= self.first)
        return max(starts, self.days[0].day, *older)

    def _deleted_after_expiry(self) -> Iterator[tuple[GrantTerms, Fraction]]:
        """Grants that were deleted from the fleet file after they expired, and not extended."""
        for before, after in pairwise(self.days):
            old, new = dict(before.grants), dict(after.grants)
            for grant, left in before.grants:
                if grant not in new and grant.expires <= after.day:
                    added = new.keys() - old.keys()
                    if not any(
                        g.starts < grant.expires and grant.starts < g.expires for g in added
                    ):
                        yield grant, left


def credit_of(histories: Sequence[GrantHistory], last: date, today: date) -> Json:
    """Returns the combined credit figures of these accounts. `last` must not be after today."""
    grants = [grant for history in histories for grant in history.grants]
    lapses = [grant["left_at_expiry"] for grant in grants if grant["state"] != "expired"]
    paces = [history.balance_forecast.pace for history in histories if history.balance_forecast]

    start = min((history.charted_from for history in histories), default=date.max)
    charted = (start + timedelta(days=n) for n in range((today - start).days + 1))

    def left_on(day: date) -> float:
        return money(sum(history.left_on(day) for history in histories))

    return {
        "balance_unknown": any(history.unknown for history in histories),
        "credit_left": left_on(today),
        "credit_left_at_period_end": left_on(last),
        "forecast_left_at_expiry": _sum_if_known(lapses),
        "pace_per_day": _sum_if_known(paces),
        "grants": grants,
        "burn_down": [{"day": day.isoformat(), "credit_left": left_on(day)} for day in charted],
    }


def _state(grant: GrantTerms, today: date) -> str:
    if today < grant.starts:
        return "upcoming"
    return "live" if today < grant.expires else "expired"


def _sum_if_known(amounts: Sequence[float | None]) -> float | None:
    return None if not amounts or None in amounts else money(sum(filter(None, amounts)))
