"""What one account's clusters cost each day: our estimate, until a bill says better."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from fractions import Fraction
from typing import Literal, NamedTuple

from autoscaler.model.adjustments import Billed

RATIO_DAYS = 14
# Beyond these, the bill and the estimate are not of the same thing: a tag is wrong, or the day
# was all overhead. Following it would stop, or overdraw, the account on a mistake.
LOWEST_RATIO, HIGHEST_RATIO = Fraction(1, 4), Fraction(4)

_ONE = Fraction(1)


class DayCost(NamedTuple):
    estimate: Fraction
    """Runner time at the fleet file's prices."""
    amount: Fraction
    """What the books charge."""
    basis: Literal["estimated", "corrected", "billed"]


class Costs:
    def __init__(self) -> None:
        self._estimates: defaultdict[date, dict[str, Fraction]] = defaultdict(dict)
        self._bills: defaultdict[date, dict[str, dict[str, Fraction]]] = defaultdict(dict)
        self._ratios: dict[tuple[str, date], Fraction] = {}

    def add_estimate(self, day: date, cluster: str, amount: Fraction) -> None:
        self._estimates[day][cluster] = self._estimates[day].get(cluster, 0) + amount
        if day in self._bills:
            self._ratios.clear()

    def add_bill(self, line: Billed) -> None:
        parts = self._bills[line.day].setdefault(line.cluster, {})
        parts[line.corrected_in] = Fraction(line.amount)
        self._ratios.clear()

    def holds(self, line: Billed) -> bool:
        return self._billed(line.day, line.cluster).get(line.corrected_in) == Fraction(line.amount)

    @property
    def days(self) -> list[date]:
        return sorted(self._estimates.keys() | self._bills.keys())

    def on(self, day: date) -> dict[str, DayCost]:
        """By cluster."""
        clusters = self._estimates.get(day, {}).keys() | self._bills.get(day, {}).keys()
        return {cluster: self._cost(day, cluster) for cluster in sorted(clusters)}

    def estimate(self, day: date) -> Fraction:
        return sum(self._estimates.get(day, {}).values(), Fraction())

    def amount(self, day: date) -> Fraction:
        if not self._bills:
            return self.estimate(day)
        return sum((cost.amount for cost in self.on(day).values()), Fraction())

    def ratio(self, cluster: str, day: date) -> Fraction:
        """Billed over estimated, on the cluster's latest billed days before this one."""
        if not self._bills:
            return _ONE
        if (cluster, day) not in self._ratios:
            pairs = [p for p, _ in zip(self._pairs(cluster, day), range(RATIO_DAYS), strict=False)]
            ratio = (
                sum(b for b, _ in pairs) / sum((e for _, e in pairs), Fraction()) if pairs else 1
            )
            bounded = Fraction(min(max(ratio, LOWEST_RATIO), HIGHEST_RATIO))
            self._ratios[cluster, day] = round(bounded, 6)  # keeps every sum's denominator small
        return self._ratios[cluster, day]

    def _pairs(self, cluster: str, before: date) -> Iterator[tuple[Fraction, Fraction]]:
        for day in sorted((day for day in self._bills if day < before), reverse=True):
            parts, estimate = self._billed(day, cluster), self._estimated(day, cluster)
            if "" in parts and estimate:
                yield sum(parts.values(), Fraction()), estimate

    def _cost(self, day: date, cluster: str) -> DayCost:
        parts, estimate = self._billed(day, cluster), self._estimated(day, cluster)
        billed = sum(parts.values(), Fraction())
        if "" in parts:
            return DayCost(estimate, max(billed, Fraction()), "billed")
        amount = max(estimate * self.ratio(cluster, day) + billed, Fraction())
        return DayCost(estimate, amount, "estimated" if amount == estimate else "corrected")

    def _billed(self, day: date, cluster: str) -> dict[str, Fraction]:
        return self._bills.get(day, {}).get(cluster, {})

    def _estimated(self, day: date, cluster: str) -> Fraction:
        return self._estimates.get(day, {}).get(cluster, Fraction())
