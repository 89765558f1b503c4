"""The funds that an account must reserve for running jobs, which cannot be stopped."""

from dataclasses import dataclass

from autoscaler.credits.balances import Balance
from autoscaler.credits.durations import Durations
from autoscaler.model.money import midnight


@dataclass(frozen=True, slots=True)
class Reserve:
    """What an account's running jobs may still cost, at worst and usually."""

    amount: float = 0
    """The cost if every job is a long one. A matrix's jobs are alike, so an average is too low."""
    usual: float = 0

    def plus(
        self, count: int, price_per_hour: float, jobs: Durations, unbilled_seconds: float = 0
    ) -> "Reserve":
        return Reserve(
            self.amount + price_per_hour * (unbilled_seconds + count * jobs.long) / 3600,
            self.usual + price_per_hour * (unbilled_seconds + count * jobs.usual) / 3600,
        )


def funds(balance: Balance, until: float | None = None) -> float:
    """Returns the credit and cash available today, or their lowest level before `until`."""
    days = [balance.today]
    if until is not None:
        days += (grant.expires for grant, _ in balance.grants if midnight(grant.expires) < until)
    credit = min(
        sum(float(left) for grant, left in balance.grants if grant.starts <= day < grant.expires)
        for day in days
    )
    return credit + balance.cash_left
