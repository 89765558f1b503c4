"""Adds up a bill's rows as they are read, so that a large export takes little memory."""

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


class ChargePeriod(NamedTuple):
    """The time span of a charge, in one billing account."""

    billing_account: str
    start: float
    end: float


class UsageKey(NamedTuple):
    """What usage is summed by: the cluster, the time span, and the billing period of a
    correction.
    """

    payer: Payer
    period: ChargePeriod
    corrected_in: str


@dataclass
class BillTotals:
    """The totals of one billing file.

    Two are equal if their files hold the same rows, in any order or format.
    """

    rows: int = 0
    usage: defaultdict[UsageKey, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    left_out: defaultdict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    periods: set[ChargePeriod] = field(default_factory=set)
    """The periods of all usage, matched or not, which show what time the export covers."""
    fingerprints: Counter[tuple[str, float]] = field(default_factory=Counter)
    """A hash of the rows of each cluster and day, to detect files that overlap."""
    unmatched: set[tuple[str, str, tuple[str, ...]]] = field(default_factory=set, compare=False)
    """A sample of the accounts and tags that matched no cluster."""

    def add(self, charge: Charge, payers: Payers, currency: str) -> None:
        self.rows += 1
        payer = None
        if charge.category == "Usage":
            period = ChargePeriod(account_key(charge.account), charge.start, charge.end)
            if not charge.corrected_in:
                self.periods.add(period)
            owner = charge.account, charge.sub_account, charge.tags
            if not (payer := payers.match(*owner)) and len(self.unmatched) < _MAX_SAMPLES:
                self.unmatched.add(owner)
        if payer is None:
            if charge.currency == currency:
                self.left_out[_LEFT_OUT.get(charge.category, "unrelated")] += charge.cost
            return
        if charge.currency != currency:
            raise RowError(
                f"BillingCurrency is {charge.currency or 'empty'}, but the ledger is in "
                f"{currency}. Export the bill in {currency}, or convert BilledCost."
            )
        self.usage[UsageKey(payer, period, charge.corrected_in)] += charge.cost - charge.promotion
        if charge.promotion:
            self.left_out["credits"] += charge.promotion
        if charge.cost:
            row = period, charge.cost, account_key(charge.sub_account), charge.resource, charge.tags
            self.fingerprints[payer.cluster, charge.start // DAY] += hash(row)
