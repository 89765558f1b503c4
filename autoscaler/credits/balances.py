"""What each account has spent and has left."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from fractions import Fraction

from autoscaler.fleet import Account
from autoscaler.model.money import Meter, cost

_SECONDS_PER_DAY = 86_400
_SHORTEST_HORIZON_DAYS = 1 / 24  # keeps a weight finite in a grant's last moments


@dataclass(frozen=True)
class Balance:
    live_grants: tuple[tuple[Fraction, date], ...]
    """What is left of each grant that can be spent today, and when it expires."""
    charged: Fraction
    credit_used: Fraction
    cash_this_month: Fraction
    cash_limit: Decimal

    @property
    def credit_left(self) -> Fraction:
        return sum((left for left, _ in self.live_grants), Fraction())

    @property
    def has_cash(self) -> bool:
        return self.cash_limit.is_infinite() or self.cash_this_month < Fraction(self.cash_limit)

    @property
    def funded(self) -> bool:
        return bool(self.live_grants) or self.has_cash

    def credit_per_day(self, now: float) -> float:
        """The rate at which every live grant would run out just as it expires."""
        rate = 0.0
        for left, expires in self.live_grants:
            days = (datetime.combine(expires, time(), UTC).timestamp() - now) / _SECONDS_PER_DAY
            rate += float(left) / max(days, _SHORTEST_HORIZON_DAYS)
        return rate


class Ledger:
    """Charges by account and day."""

    def __init__(self) -> None:
        self._daily: defaultdict[str, defaultdict[date, Fraction]] = defaultdict(
            lambda: defaultdict(Fraction)
        )
        self._balances: dict[str, tuple[Account, date, Balance]] = {}

    def add(self, charges: Mapping[Meter, int]) -> None:
        for meter, milliseconds in charges.items():
            if meter.account is not None:
                self._daily[meter.account][meter.day] += cost(meter.price_per_hour, milliseconds)
                self._balances.pop(meter.account, None)

    def balances(self, accounts: Mapping[str, Account], now: float) -> dict[str, Balance]:
        today = datetime.fromtimestamp(now, UTC).date()
        for name, account in accounts.items():
            if self._balances.get(name, ())[:2] != (account, today):
                self._balances[name] = account, today, _settle(account, self._daily[name], today)
        return {name: self._balances[name][2] for name in accounts}


def _settle(account: Account, daily: Mapping[date, Fraction], today: date) -> Balance:
    """Pay each day from the live grant that expires first, and what remains in cash."""
    grants = sorted(account.grants, key=lambda grant: grant.expires)
    left = [Fraction(grant.amount) for grant in grants]
    charged = cash = cash_this_month = Fraction()
    for day, due in sorted(daily.items()):
        charged += due
        for index, grant in enumerate(grants):
            if due and grant.starts <= day < grant.expires:
                drawn = min(due, left[index])
                left[index] -= drawn
                due -= drawn
        cash += due
        if (day.year, day.month) == (today.year, today.month):
            cash_this_month += due
    live = tuple(
        (amount, grant.expires)
        for amount, grant in zip(left, grants, strict=True)
        if amount and grant.starts <= today < grant.expires
    )
    return Balance(live, charged, charged - cash, cash_this_month, account.cash_limit_per_month)
