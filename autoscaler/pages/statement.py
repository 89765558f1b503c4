"""Renders a statement as an HTML page to send to a sponsor."""

from math import floor

from autoscaler.api.statements import DayFigures, Statement
from autoscaler.pages.burn_down import burn_down
from autoscaler.pages.charts import Series, TimeChart, time_of
from autoscaler.pages.rendering import render


def statement_page(statement: Statement) -> str:
    now = time_of(statement.at)
    period = time_of(statement.first_day), min(time_of(statement.last_day) + 1, now)
    funded = [account for account in statement.accounts if account.grants]
    return render(
        "statement.html",
        burn_downs=[(account, burn_down(account, now, period)) for account in funded],
        daily=_daily(statement, min(time_of(statement.last_day), floor(now)) + 1),
        **dict(statement),
    )


def _daily(statement: Statement, end: float) -> TimeChart | None:
    """Charts the daily spending or, if nothing was charged, the daily CPU hours."""
    days = statement.total.days
    if len(days) < 2:
        return None

    billed = [day for day in days if day.basis in ("billed", None)]
    estimated = [day for day in days if day.basis not in ("billed", None)]

    def credit_bars(label: str, style: str, days: list[DayFigures]) -> Series:
        return Series(
            label, style, [(time_of(d.day), d.credit_used) for d in days if d.credit_used]
        )

    def cash_bars(label: str, style: str, days: list[DayFigures]) -> Series:
        return Series(label, style, [(time_of(d.day), d.charged) for d in days if d.cash])

    hours = [(time_of(day.day), day.cpu_hours) for day in billed if day.cpu_hours]
    series = [Series("CPU hours", "credit", hours)]
    if statement.total.charged:
        series = [
            credit_bars("Credit, billed", "credit", billed),
            credit_bars("Credit, estimated", "credit pale", estimated),
            cash_bars("Cash, billed", "cash", billed),
            cash_bars("Cash, estimated", "cash pale", estimated),
        ]
    start = max(time_of(statement.first_day), time_of(days[0].day) - 31)
    return TimeChart(start, end, bars=series)
