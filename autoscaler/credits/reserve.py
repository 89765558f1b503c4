"""What an account must keep back, because a running job cannot be stopped."""

from dataclasses import dataclass
from math import sqrt

from autoscaler.credits.balances import Balance
from autoscaler.credits.durations import Durations
from autoscaler.model.money import midnight

_DEVIATIONS = 3


@dataclass(frozen=True, slots=True)
class Reserve:
    runners: int = 0
    unbilled: float = 0
    expected: float = 0
    variance: float = 0
    dearest: float = 0
    """The cost of the one job that could cost most."""
    worst: float = 0
    """The cost if every job were a long one."""

    def plus(
        self, count: int, price_per_hour: float, durations: Durations, unbilled_seconds: float = 0
    ) -> "Reserve":
        price = price_per_hour / 3600
        return Reserve(
            self.runners + count,
            self.unbilled + price * unbilled_seconds,
            self.expected + count * price * durations.remaining,
            self.variance + count * (price * durations.spread) ** 2,
            max(self.dearest, price * durations.longest),
            self.worst + count * price * durations.longest,
        )

    @property
    def amount(self) -> float:
        margin = max(_DEVIATIONS * sqrt(self.variance), self.dearest)
        return self.unbilled + min(self.expected + margin, self.worst)


def funds(balance: Balance, until: float | None = None) -> float:
    """What can pay today; with `until`, what can pay at the leanest moment before then."""
    days = [balance.today]
    if until is not None:
        days += (grant.expires for grant, _ in balance.grants if midnight(grant.expires) < until)
    credit = min(
        sum(float(left) for grant, left in balance.grants if grant.starts <= day < grant.expires)
        for day in days
    )
    return credit + balance.cash_left
