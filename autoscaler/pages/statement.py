"""Renders a statement as an HTML page to send to a sponsor."""

from math import floor

from autoscaler.pages.burn_down import burn_down
from autoscaler.pages.charts import Series, TimeChart, time_of
from autoscaler.pages.rendering import Json, render


def statement_page(statement: Json) -> str:
    now = time_of(statement["at"])
    period = time_of(statement["first_day"]), min(time_of(statement["last_day"]) + 1, now)
    funded = [account for account in statement["accounts"] if account["grants"]]
    return render(
        "statement.html",
        burn_downs=[(account, burn_down(account, now, period)) for account in funded],
        daily=_daily(statement, min(time_of(statement["last_day"]), floor(now)) + 1),
        **statement,
    )


def _daily(statement: Json, end: float) -> TimeChart | None:
    """Charts the daily spending or, if nothing was charged, the daily CPU hours."""
    days = statement["total"]["days"]
    if len(days) < 2:
        return None

    def bars(label: str, style: str, field: str, part: str, *, billed: bool) -> Series:
        chosen = (d for d in days if d[part] and (d["basis"] in ("billed", None)) == billed)
        return Series(label, style, [(time_of(day["day"]), day[field]) for day in chosen])

    series = [bars("CPU hours", "credit", "cpu_hours", "cpu_hours", billed=True)]
    if statement["total"]["charged"]:
        series = [
            bars("Credit, billed", "credit", "credit_used", "credit_used", billed=True),
            bars("Credit, estimated", "credit pale", "credit_used", "credit_used", billed=False),
            bars("Cash, billed", "cash", "charged", "cash", billed=True),
            bars("Cash, estimated", "cash pale", "charged", "cash", billed=False),
        ]
    start = max(time_of(statement["first_day"]), time_of(days[0]["day"]) - 31)
    return TimeChart(start, end, bars=series)
