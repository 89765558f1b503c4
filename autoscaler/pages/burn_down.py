"""Builds an account's burn-down chart: its credit so far, the forecast, and an even pace."""

from collections.abc import Sequence
from typing import NamedTuple

from autoscaler.api.statements import Credit, GrantForecast
from autoscaler.pages.charts import Point, Series, TimeChart, time_of

_MAX_DAYS_AHEAD = 3 * 366  # a grant that never expires would leave no room for its past


class Slope(NamedTuple):
    """One grant's line: live from `starts` to `expires`, and falling from `high` to `low`."""

    starts: float
    expires: float
    high: Point
    low: Point

    def at(self, time: float) -> float:
        (began, full), (ended, rest) = self.high, self.low
        done = 1 if time >= ended else 0 if time <= began else (time - began) / (ended - began)
        return full + (rest - full) * done


def burn_down(account: Credit, now: float, period: tuple[float, float] | None = None) -> TimeChart:
    grants = account.grants
    even = [_even(grant) for grant in grants]
    known = (time_of(entry.day) for entry in account.burn_down)
    start = min(known, default=min(slope.starts for slope in even))
    end = min(max(slope.expires for slope in even), max(start, now) + _MAX_DAYS_AHEAD)
    lines = [
        Series("Credit left", "credit filled", [p for p in _past(account, now) if p[0] <= end]),
        Series("Forecast", "credit dashed", _summed(_forecast(grants, now), max(now, start), end)),
        Series("Even pace", "quiet dotted", _summed(even, start, end)),
    ]
    return TimeChart(start, end, lines, band=period)


def _even(grant: GrantForecast) -> Slope:
    starts, expires = time_of(grant.starts), time_of(grant.expires)
    return Slope(starts, expires, (starts, grant.amount), (expires, 0))


def _past(account: Credit, now: float) -> list[Point]:
    """Returns the past balances. A grant that starts or expires is a step at midnight,
    not a slope.
    """
    points: list[Point] = []
    for entry in account.burn_down:
        day, day_start = entry.day, time_of(entry.day)
        step = sum(g.amount for g in account.grants if g.starts == day)
        step -= sum(g.left for g in account.grants if g.expires == day)
        if step:
            points.append((day_start, max(step + (points[-1][1] if points else 0), 0)))
        points.append((min(day_start + 1, now), entry.credit_left))
    return points


def _forecast(grants: Sequence[GrantForecast], now: float) -> list[Slope]:
    ahead = sorted((g for g in grants if g.state != "expired"), key=lambda g: g.expires)
    if any(grant.left_at_expiry is None for grant in ahead):
        return []
    slopes: list[Slope] = []
    for grant in (grant for grant in ahead if grant.left):
        starts, expires = time_of(grant.starts), time_of(grant.expires)
        ends = min(time_of(grant.runs_out) + 1, expires) if grant.runs_out else expires
        begins = max(starts, now)
        for earlier in slopes:  # what expires first is spent first
            if earlier.high[0] <= begins < earlier.low[0] < ends:
                begins = earlier.low[0]
        high, low = (begins, grant.left), (ends, grant.left_at_expiry or 0)
        slopes.append(Slope(starts, expires, high, low))
    return slopes


def _summed(slopes: Sequence[Slope], start: float, end: float) -> list[Point]:
    corners = {t for s in slopes for t in (s.starts, s.expires, s.high[0], s.low[0], start, end)}
    points = []
    for time in sorted(t for t in corners if start <= t <= end):
        if time > start:
            points.append((time, sum(s.at(time) for s in slopes if s.starts < time <= s.expires)))
        if time < end:
            points.append((time, sum(s.at(time) for s in slopes if s.starts <= time < s.expires)))
    return points
