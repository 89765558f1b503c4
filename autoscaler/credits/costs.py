"""Daily costs of an account's clusters: estimated at first, and then replaced by bills."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from fractions import Fraction
from itertools import islice
from typing import Literal, NamedTuple

from autoscaler.model.adjustments import Billed

RATIO_DAYS = 14
# A ratio outside these bounds means that the bill and the estimate cover different things: a tag is
# wrong, or the day was all overhead. Applying it would stop or overdraw the account by mistake.
LOWEST_RATIO, HIGHEST_RATIO = Fraction(1, 4), Fraction(4)

_ONE = Fraction(1)


class DayCost(NamedTuple):
    """One cluster's cost on one day, and whether it is estimated or billed."""

    estimate: Fraction
    """Runner time at the fleet file's prices."""
    amount: Fraction
    """The amount that the ledger charges."""
    basis: Literal["estimated", "corrected", "billed"]


class Costs:
    """One account's estimated and billed costs, by day and cluster."""

    def __init__(self) -> None:
        self._estimates: defaultdict[date, dict[str, Fraction]] = defaultdict(dict)
        self._bills: defaultdict[date, dict[str, dict[str, Fraction]]] = defaultdict(dict)
        self._billed_days: defaultdict[str, list[date]] = defaultdict(list)
        """For each cluster, the sorted days that have a bill of their own, not just a correction.
        """
        self._ratios: dict[tuple[str, date], Fraction] = {}
        self._amounts: dict[date, Fraction] = {}

    def add_estimate(self, day: date, cluster: str, amount: Fraction) -> None:
        self._estimates[day][cluster] = self._estimates[day].get(cluster, 0) + amount
        self._amounts.pop(day, None)
        if day in self._bills:
            self._forget_ratios()

    def add_bill(self, line: Billed) -> None:
        parts = self._billed(line.day, line.cluster)
        if not line.corrected_in and "" not in parts:
            insort(self._billed_days[line.cluster], line.day)
        self._bills[line.day][line.cluster] = parts | {line.corrected_in: Fraction(line.amount)}
        self._forget_ratios()

    def with_bill(self, lines: Iterable[Billed]) -> "Costs":
        """Returns a copy with these lines of a bill added."""
        clone = Costs()
        clone._estimates.update((day, dict(by)) for day, by in self._estimates.items())
        clone._bills.update((day, dict(by)) for day, by in self._bills.items())
        clone._billed_days.update((name, list(days)) for name, days in self._billed_days.items())
        for line in lines:
            clone.add_bill(line)
        return clone

    def held(self, line: Billed) -> Fraction | None:
        """Returns the billed amount that this line would replace, if any."""
        return self._billed(line.day, line.cluster).get(line.corrected_in)

    def holds(self, line: Billed) -> bool:
        return self.held(line) == Fraction(line.amount)

    @property
    def days(self) -> list[date]:
        return sorted(self._estimates.keys() | self._bills.keys())

    def on(self, day: date) -> dict[str, DayCost]:
        """Returns each cluster's cost on that day."""
        clusters = self._estimates.get(day, {}).keys() | self._bills.get(day, {}).keys()
        return {cluster: self._cost(day, cluster) for cluster in sorted(clusters)}

    def estimate(self, day: date) -> Fraction:
        return sum(self._estimates.get(day, {}).values(), Fraction())

    def estimate_of(self, cluster: str, day: date) -> Fraction:
        return self._estimates.get(day, {}).get(cluster, Fraction())

    def amount(self, day: date) -> Fraction:
        if not self._bills:
            return self.estimate(day)
        if day not in self._amounts:
            self._amounts[day] = sum((cost.amount for cost in self.on(day).values()), Fraction())
        return self._amounts[day]

    def ratio(self, cluster: str, day: date) -> Fraction:
        """Returns the factor by which that day's estimate is corrected until the day is billed."""
        if cluster not in self._billed_days:
            return _ONE
        if (cluster, day) not in self._ratios:
            bounded = min(max(self.observed_ratio(cluster, day), LOWEST_RATIO), HIGHEST_RATIO)
            self._ratios[cluster, day] = round(bounded, 6)  # keeps every sum's denominator small
        return self._ratios[cluster, day]

    def observed_ratio(self, cluster: str, before: date) -> Fraction:
        """Returns billed cost divided by estimated cost, over the latest days that have both."""
        days = self._billed_days.get(cluster, [])
        earlier = reversed(days[: bisect_left(days, before)])
        latest = list(islice((d for d in earlier if self.estimate_of(cluster, d)), RATIO_DAYS))
        billed = sum((sum(self._billed(d, cluster).values()) for d in latest), Fraction())
        estimate = sum((self.estimate_of(cluster, d) for d in latest), Fraction())
        return billed / estimate if estimate else _ONE

    def _cost(self, day: date, cluster: str) -> DayCost:
        parts, estimate = self._billed(day, cluster), self.estimate_of(cluster, day)
        billed = sum(parts.values(), Fraction())
        if "" in parts:
            return DayCost(estimate, max(billed, Fraction()), "billed")
        amount = max(estimate * self.ratio(cluster, day) + billed, Fraction())
        return DayCost(estimate, amount, "estimated" if amount == estimate else "corrected")

    def _billed(self, day: date, cluster: str) -> dict[str, Fraction]:
        return self._bills.get(day, {}).get(cluster, {})

    def _forget_ratios(self) -> None:
        self._ratios.clear()
        self._amounts.clear()
