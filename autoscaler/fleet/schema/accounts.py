"""Who pays."""

from datetime import date
from typing import Self

from pydantic import model_validator

from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.schema.base import Section, written
from autoscaler.fleet.values import Amount, CashLimit, Day, Share


class Period(Section):
    starts: Day
    """The first day on which it can be used (UTC)."""
    expires: Day
    """The first day on which it no longer can (UTC)."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.expires <= self.starts:
            message = f"expires ({self.expires}) is not after starts ({self.starts})"
            raise BadValueError(message, "Correct one of the two dates.")
        return self

    def covers(self, day: date) -> bool:
        return self.starts <= day < self.expires


class Grant(Period):
    amount: Amount
    """The credit granted, in the currency of the prices."""


class Prepaid(Period):
    amount: Amount | None = None
    """What was paid for the whole period. It only puts a price on idle time in reports."""


class Account(Section):
    sponsor: str | None = None
    """Who provides the account."""
    grants: tuple[Grant, ...] = ()
    """Credit, spent in order of expiry."""
    cash_limit_per_month: CashLimit = written(0)
    """What may be spent beyond credit in a calendar month (UTC)."""
    min_share: Share = written(0)
    """The least part of each pool's runners that it gets, while it has room and money for them."""
    billing_account: str | None = None
    """Its `BillingAccountId` or `SubAccountId` in the provider's bills."""

    @model_validator(mode="after")
    def _can_pay(self) -> Self:
        if not self.grants and not self.cash_limit_per_month:
            fix = "Add grants, or set cash_limit_per_month."
            raise BadValueError("the account has neither credit nor cash to spend", fix)
        return self
