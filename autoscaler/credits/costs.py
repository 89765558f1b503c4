"""What one account's clusters cost each day: our estimate, until a bill says better."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from fractions import Fraction
from itertools import islice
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
        self._billed_days: defaultdict[str, list[date]] = defaultdict(list)
        """By cluster and in order, those with a figure of their own and not just a correction."""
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
        """A copy, as it would be with these."""
        twin = Costs()
        twin._estimates.update((day, dict(by)) for day, by in self._estimates.items())
        twin._bills.update((day, dict(by)) for day, by in self._bills.items())
        twin._billed_days.update((name, list(days)) for name, days in self._billed_days.items())
        for line in lines:
            twin.add_bill(line)
        return twin

    def held(self, line: Billed) -> Fraction | None:
        """The figure that this line would replace."""
        return self._billed(line.day, line.cluster).get(line.corrected_in)

    def holds(self, line: Billed) -> bool:
        return self.held(line) == Fraction(line.amount)

    @property
    def days(self) -> list[date]:
        return sorted(self._estimates.keys() | self._bills.keys())

    def on(self, day: date) -> dict[str, DayCost]:
        """By cluster."""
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
        """What that day's estimate is multiplied by, until the day is billed."""
        if cluster not in self._billed_days:
            return _ONE
        if (cluster, day) not in self._ratios:
            bounded = min(max(self.observed_ratio(cluster, day), LOWEST_RATIO), HIGHEST_RATIO)
            self._ratios[cluster, day] = round(bounded, 6)  # keeps every sum's denominator small
        return self._ratios[cluster, day]

    def observed_ratio(self, cluster: str, before: date) -> Fraction:
        """Billed over estimated, on the latest days on which the cluster has both."""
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
