"""What an account must keep back, because a running job cannot be stopped."""

from dataclasses import dataclass

from autoscaler.credits.balances import Balance
from autoscaler.credits.durations import Durations
from autoscaler.model.money import midnight


@dataclass(frozen=True, slots=True)
class Reserve:
    amount: float = 0
    """If every job is a long one. The jobs of a matrix are alike, so no average will do."""
    usual: float = 0

    def plus(
        self, count: int, price_per_hour: float, jobs: Durations, unbilled_seconds: float = 0
    ) -> "Reserve":
        return Reserve(
            self.amount + price_per_hour * (unbilled_seconds + count * jobs.long) / 3600,
            self.usual + price_per_hour * (unbilled_seconds + count * jobs.usual) / 3600,
        )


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
