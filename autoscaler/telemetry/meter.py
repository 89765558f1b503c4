"""Records metrics as plain numbers, from which both /metrics and OTLP are produced.

Recording one costs a dictionary update, so that it can be done for every webhook.
"""

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

from autoscaler.telemetry.catalogue import Metric

Series = tuple[str, ...]
"""A value for each of a metric's attributes. An empty one is left out."""


class Distribution(NamedTuple):
    """The observations of one histogram series."""

    counts: tuple[int, ...]
    """The count in each bucket, not cumulative. The last is for values above every bucket."""
    total: float


class Readings(NamedTuple):
    """A snapshot of every metric's values."""

    numbers: dict[Metric, dict[Series, float]]
    distributions: dict[Metric, dict[Series, Distribution]]


class MetricRecorder:
    """Holds the current values of gauges, counters and histograms."""

    def __init__(self) -> None:
        self._numbers: dict[Metric, dict[Series, float]] = {}
        self._distributions: dict[Metric, dict[Series, Distribution]] = {}

    def set(self, metric: Metric, value: float, *series: str) -> None:
        self._numbers.setdefault(metric, {})[series] = value

    def add(self, metric: Metric, amount: float, *series: str) -> None:
        values = self._numbers.setdefault(metric, {})
        values[series] = values.get(series, 0) + amount

    def choose(
        self, metric: Metric, chosen: str | None, among: Iterable[str], *series: str
    ) -> None:
        """Sets the chosen option to 1 and the others to 0.

        The others are not omitted, because a pushed series that stops lingers for minutes.
        """
        for option in among:
            self.set(metric, option == chosen, *series, option)

    def observe(self, metric: Metric, value: float, *series: str) -> None:
        value = max(value, 0)  # two clocks may be involved
        values = self._distributions.setdefault(metric, {})
        before = values.get(series) or Distribution((0,) * (len(metric.buckets) + 1), 0)
        counts = list(before.counts)
        counts[bisect_left(metric.buckets, value)] += 1
        values[series] = Distribution(tuple(counts), before.total + value)

    def read(self) -> Readings:
        """Returns a copy of the values, which another thread may keep."""
        return Readings(
            {metric: values.copy() for metric, values in self._numbers.copy().items()},
            {metric: values.copy() for metric, values in self._distributions.items()},
        )
