"""Writes a statement as CSV. Rows do not overlap and there is no total, so columns can
be summed.
"""

from collections.abc import Mapping
from typing import Any, TextIO

from autoscaler.csvio.writing import write_rows

BREAKDOWNS = {
    "sponsor": "sponsors",
    "account": "accounts",
    "cluster": "clusters",
    "pool": "pools",
    "repository": "repositories",
}
_FIGURES = "cpu_hours", "gpu_hours", "idle_cost", "charged", "credit_used", "cash", "estimated"


def write_statement(file: TextIO, statement: Mapping[str, Any], by: str | None = None) -> None:
    """Writes one breakdown or, without `by`, every combination, for a pivot table."""
    names, rows = [*BREAKDOWNS], statement["lines"]
    if by:
        names, rows = [by], [row | {by: row["name"]} for row in statement[BREAKDOWNS[by]]]
    credit = ["credit_left", "forecast_left_at_expiry"] if by in ("sponsor", "account") else []
    heads = ["first_day", "last_day", *names, "jobs", *_FIGURES, *credit, "currency"]
    write_rows(
        file, heads, ([row.get(head, statement.get(head)) for head in heads] for row in rows)
    )
