"""Sums of a bill's rows, which stay small however many rows there are."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from autoscaler.csvio.focus import Charge, RowError
from autoscaler.csvio.payers import Payer, Payers, account_key
from autoscaler.csvio.times import DAY

_LEFT_OUT = {
    "Purchase": "prepayments",
    "Tax": "tax",
    "Credit": "credits",
    "Adjustment": "adjustments",
}
_MAX_SAMPLES = 1000


class Period(NamedTuple):
    billing_account: str
    start: float
    end: float


class Usage(NamedTuple):
    payer: Payer
    period: Period
    corrected_in: str


@dataclass
class Tally:
    """Of one file. Two are equal if their files hold the same rows, in any order or spelling."""

    rows: int = 0
    usage: defaultdict[Usage, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    left_out: defaultdict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    periods: set[Period] = field(default_factory=set)
    """Of all usage, ours or not: they show how far the export reaches."""
    fingerprints: Counter[tuple[str, float]] = field(default_factory=Counter)
    """Of the rows of each cluster and day."""
    strangers: set[tuple[str, str, tuple[str, ...]]] = field(default_factory=set, compare=False)
    """Some of the accounts and tags that matched nothing."""

    def add(self, charge: Charge, payers: Payers, currency: str) -> None:
        self.rows += 1
        payer = None
        if charge.category == "Usage":
            period = Period(account_key(charge.account), charge.start, charge.end)
            if not charge.corrected_in:
                self.periods.add(period)
            owner = charge.account, charge.sub_account, charge.tags
            if not (payer := payers.match(*owner)) and len(self.strangers) < _MAX_SAMPLES:
                self.strangers.add(owner)
        if payer is None:
            if charge.currency == currency:
                self.left_out[_LEFT_OUT.get(charge.category, "unrelated")] += charge.cost
            return
        if charge.currency != currency:
            raise RowError(
                f"BillingCurrency is {charge.currency or 'empty'}, but the books are in "
                f"{currency}. Export the bill in {currency}, or convert BilledCost."
            )
        self.usage[Usage(payer, period, charge.corrected_in)] += charge.cost - charge.promotion
        if charge.promotion:
            self.left_out["credits"] += charge.promotion
        if charge.cost:
            row = period, charge.cost, account_key(charge.sub_account), charge.resource, charge.tags
            self.fingerprints[payer.cluster, charge.start // DAY] += hash(row)
