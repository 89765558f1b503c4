"""`autoscaler credits report`."""

import re
import sys
from calendar import monthrange
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Literal, TextIO

import typer

from autoscaler.cli.options import DEFAULT_SERVER, AsJson, Server, admin_client
from autoscaler.cli.output import console, print_json, say, table
from autoscaler.cli.tables import Json
from autoscaler.csvio.statements import BREAKDOWNS, write_statement
from autoscaler.csvio.writing import replacing
from autoscaler.errors import UserError

Breakdown = Literal["sponsor", "account", "cluster", "pool", "repository"]

_FIGURES = {
    "jobs": "Jobs",
    "cpu_hours": "CPU h",
    "gpu_hours": "GPU h",
    "idle_cost": "Idle cost",
    "credit_used": "Credit used",
    "cash": "Cash",
}
_CREDIT = {
    "credit_left": "Credit left now",
    "pace_per_day": "Spent per day",
    "forecast_left_at_expiry": "Forecast at expiry",
}
_PREPAID = {
    "used_cpu_hours": "CPU h used",
    "idle_cpu_hours": "CPU h idle",
    "used_gpu_hours": "GPU h used",
    "idle_gpu_hours": "GPU h idle",
    "idle_cost": "Idle cost",
}


def report(
    month: Annotated[
        str | None, typer.Option(metavar="YYYY-MM", help="By default, this month so far.")
    ] = None,
    first: Annotated[
        str | None, typer.Option("--from", metavar="DAY", help="The first day (UTC).")
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="DAY", help="The last day, which is included.")
    ] = None,
    by: Annotated[
        Breakdown | None, typer.Option(help="Only this breakdown, in the table or the CSV.")
    ] = None,
    sponsor: Annotated[
        str | None, typer.Option(metavar="NAME", help="Leave out every other sponsor.")
    ] = None,
    account: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this account, or donated cluster.")
    ] = None,
    as_json: AsJson = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write CSV; '-' prints it.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a page to send; '-' prints it.")
    ] = None,
    server: Server = DEFAULT_SERVER,
) -> None:
    """Show what a period's money did, and what will be left of each grant."""
    if as_json + [str(csv), str(html)].count("-") > 1:
        raise UserError("only one of --json, --csv and --html can be printed. Give a file's name.")
    if csv and html and csv.resolve() == html.resolve():
        raise UserError(f"--csv and --html both name {csv}. Give each a file of its own.")
    days = period(month, first, last, datetime.now(UTC).date())
    statement = admin_client(server).statement(*days, sponsor, account)
    if csv:
        with _opened(csv) as file:
            write_statement(file, statement, by)
    if html:
        from autoscaler.pages import statement_page

        with _opened(html) as file:
            file.write(statement_page(statement))
    if as_json:
        print_json(statement)
    elif not (csv or html):
        _print(statement, by)


def period(
    month: str | None, first: str | None, last: str | None, today: date
) -> tuple[date, date]:
    if month is None:
        end = today if last is None else _day("--to", last)
        start = end.replace(day=1) if first is None else _day("--from", first)
    elif first is not None or last is not None:
        raise UserError("--month and --from or --to both give the period. Use one or the other.")
    elif match := re.fullmatch(r"([1-9]\d{3})-(0?[1-9]|1[0-2])", month.strip()):
        start = date(int(match[1]), int(match[2]), 1)
        end = start.replace(day=monthrange(start.year, start.month)[1])
    else:
        raise UserError(f"--month: '{month}' is not a month. Write one such as {today:%Y-%m}.")
    if start > today:
        raise UserError(f"the period has not begun: it is {today} in UTC. Choose an earlier one.")
    if end < start:
        raise UserError(f"--to ({end}) is before --from ({start}). Swap them.")
    return start, end


def _day(option: str, text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise UserError(f"{option}: '{text}' is not a day. Write it as YYYY-MM-DD.") from None


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    if str(path) == "-":
        yield sys.stdout
        return
    with replacing(path) as file:
        yield file
    say(f"Wrote {path}.", stderr=True)


def _print(statement: Json, by: str | None) -> None:
    total = statement["total"]
    whose = "".join(f", {name}" for name in statement["scope"].values() if name)
    days = f"{statement['first_day']} to {statement['last_day']}"
    say(f"{days}{whose}, in {statement['currency']}", "bold")
    for name in [by] if by else BREAKDOWNS:
        rows = statement[BREAKDOWNS[name]]
        if statement["lines"]:
            _show(name, [*rows, total | {"name": "Total"}] if len(rows) > 1 else rows, _FIGURES)
        _show(name, [row for row in rows if row.get("grants")], _CREDIT)
    if by in (None, "cluster"):
        nodes = [n | {"name": f"{n['cluster']}/{n['node_pool']}"} for n in statement["prepaid"]]
        _show("prepaid", nodes, _PREPAID)
    if not statement["lines"]:
        say("\nNothing ran in this period.")
    elif total["charged"]:
        say(f"\nCharged {total['charged']:,.2f}, of which {total['estimated']:,.2f} is estimated.")


def _show(head: str, rows: list[Json], columns: dict[str, str]) -> None:
    if rows:
        cells = ((row["name"], *(_cell(field, row[field]) for field in columns)) for row in rows)
        heads = head.capitalize(), *(f">{title}" for title in columns.values())
        say()
        console().print(table(heads, cells))


def _cell(field: str, value: float | None) -> str:
    places = 0 if field == "jobs" else 1 if field.endswith("_hours") else 2
    return "-" if value is None else f"{value:,.{places}f}"
