"""Reduces the planning horizon to few enough time slots to be solved quickly.

Funds change only on a few dates, and between two of them the order of the hours does not matter. So
each period becomes a few levels of load, each with the hours that it lasts.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from autoscaler.credits.forecast import WEEK_HOURS, Floats, Forecast, Indices, hour_of_week
from autoscaler.model.money import day_of, midnight

FARTHEST_DAYS = 730
_BANDS = 3
_SWINGS = (-1, 1)
"""Each band of hours appears twice, below and above its mean, since capacity clips the peaks."""
_DEVIATIONS = 1.6
"""The size of a swing. It exceeds 1 because hourly means hide the bursts within an hour."""
_MIN_PERIODS = 6


@dataclass(frozen=True)
class Horizon:
    """The time that a plan covers, divided into periods, and the demand expected in each."""

    edges: Floats
    """When each period begins, and when the last one ends."""
    period: Indices
    """The period of each slot. A slot is one level of load in one period."""
    hours: Floats
    demand: Floats
    """Concurrent runners, indexed by slot and then by pool."""

    @property
    def days(self) -> list[date]:
        """The first day of each period."""
        return [day_of(edge) for edge in self.edges[:-1]]

    def meets(self, begins: float, ends: float) -> Indices:
        return np.flatnonzero((self.edges[:-1] < ends) & (self.edges[1:] > begins))


def horizon(
    expected: Forecast, now: float, dates: Iterable[date], *, by_month: bool, max_slots: int
) -> Horizon:
    today = day_of(now)
    ahead = {min(day, today + timedelta(FARTHEST_DAYS)) for day in dates if day > today}
    last = max(ahead, default=today + timedelta(1))
    month = today.replace(day=1)
    while by_month and month < last:
        month = (month + timedelta(32)).replace(day=1)
        ahead.add(month)
    edges = np.array([now, *map(midnight, sorted({*ahead, last}))])

    edges = _thinned(edges, max(max_slots // len(_SWINGS), _MIN_PERIODS))
    bands = int(np.clip(max_slots // (len(_SWINGS) * (len(edges) - 1)), 1, _BANDS))
    by_load = np.argsort(expected.mean.sum(axis=0), kind="stable")
    periods, hours, demands = [], [], []
    for period in range(len(edges) - 1):
        weekly = _hours_by_slot(edges[period] / 3600, edges[period + 1] / 3600)
        for band in np.array_split(by_load, bands):
            if total := weekly[band].sum():
                mean = expected.mean[:, band] @ weekly[band] / total
                deviation = _DEVIATIONS * expected.deviation[:, band] @ weekly[band] / total
                periods += [period] * len(_SWINGS)
                hours += [total / len(_SWINGS)] * len(_SWINGS)
                demands += [mean + swing * np.minimum(deviation, mean) for swing in _SWINGS]
    return Horizon(edges, np.array(periods), np.array(hours), np.array(demands))


def _thinned(edges: Floats, max_periods: int) -> Floats:
    """Drops far dates to limit the periods. A later plan sees them exactly, once they are near."""
    if len(edges) <= max_periods + 1:
        return edges
    far = (
        np.linspace(max_periods // 2, len(edges) - 1, max_periods - max_periods // 2 + 1)
        .round()
        .astype(np.intp)
    )
    return np.concatenate([edges[: max_periods // 2], edges[far]])


def _hours_by_slot(start: float, end: float) -> Floats:
    hours = np.arange(int(start), int(np.ceil(end)))
    lengths = np.minimum(hours + 1, end) - np.maximum(hours, start)
    return np.bincount(hour_of_week(hours), lengths, WEEK_HOURS).astype(np.float64)
