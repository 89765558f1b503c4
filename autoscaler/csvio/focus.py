"""Parses billing exports in FOCUS, the FinOps Open Cost and Usage Specification."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from autoscaler.csvio.reading import Sheet
from autoscaler.csvio.table import CsvLayout
from autoscaler.csvio.times import day_of
from autoscaler.errors import suggest

FOCUS = CsvLayout(
    "a FOCUS export",
    required=(
        "BilledCost",
        "BillingCurrency",
        "ChargeCategory",
        "ChargePeriodStart",
        "ChargePeriodEnd",
    ),
    optional=(
        "ChargeClass",
        "BillingPeriodStart",
        "BillingAccountId",
        "SubAccountId",
        "ResourceId",
        "x_Credits",
        "Tags",
        "x_Labels",
    ),
    times=("ChargePeriodStart", "ChargePeriodEnd", "BillingPeriodStart"),
    numbers=("BilledCost",),
)

_CATEGORIES = ("Usage", "Purchase", "Tax", "Credit", "Adjustment")
_NULLS = dict.fromkeys(("NULL", "null", "Null", "None", "N/A", "\\N"), "")
_LARGEST = Decimal("1e15")


class RowError(Exception):
    """A row is invalid. The message gives the cause and the fix, and the caller adds the file and
    row.
    """


class Charge(NamedTuple):
    """One row of a FOCUS export."""

    category: str
    cost: Decimal
    promotion: Decimal
    """The promotional credit, as a negative amount, that Google has already deducted
    from the cost.
    """
    currency: str
    start: float
    end: float
    corrected_in: str
    account: str
    sub_account: str
    resource: str
    tags: tuple[str, ...]
    """The cells that hold tags, which `tags_in` parses."""


def charges(sheet: Sheet) -> Iterator[Charge]:
    for cells in sheet.table:
        cells = list(map(_NULLS.get, cells, cells))
        cost, currency, category, start, end, kind, period = cells[:7]
        account, sub_account, resource, folded, *tags = cells[7:]
        if (category := category.capitalize()) not in _CATEGORIES:
            problem = f"which FOCUS does not define. {suggest(category, _CATEGORIES)}"
            raise sheet.error("ChargeCategory", category, problem)
        corrected_in = ""
        if kind.casefold() == "correction":
            corrected_in = day_of(sheet.time("BillingPeriodStart", period)).isoformat()
        charge = Charge(
            category,
            sheet.number("BilledCost", cost),
            _promotion(folded) if folded else Decimal(),
            currency.upper(),
            sheet.time("ChargePeriodStart", start),
            sheet.time("ChargePeriodEnd", end),
            corrected_in,
            account,
            sub_account,
            resource,
            tuple(tags),
        )
        if charge.end < charge.start:
            raise sheet.error("ChargePeriodEnd", end, "which is before the start. Correct it.")
        if abs(charge.cost) >= _LARGEST:
            raise sheet.error("BilledCost", cost, "which no bill comes to. Correct it.")
        yield charge


def tags_in(cells: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yields the tags in JSON objects, or in Google's lists of keys and values."""
    for cell in filter(None, cells):
        try:
            # Azure's older exports leave out the braces.
            tags = _json(f"{{{cell}}}" if cell.startswith('"') else cell)
            if isinstance(tags, list):
                yield from ((str(tag["key"]), str(tag.get("value"))) for tag in tags)
            else:
                yield from ((key, str(value)) for key, value in tags.items())
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            fix = 'Write them as JSON: {"cluster": "east"}.'
            raise RowError(f"the tags {cell[:60]!r} cannot be read. {fix}") from None


def _promotion(cell: str) -> Decimal:
    try:
        amounts = (c["amount"] for c in _json(cell) if str(c["type"]).upper() == "PROMOTION")
        if abs(total := sum(map(Decimal, amounts), Decimal())) < _LARGEST:
            return total
    except (ValueError, TypeError, KeyError, ArithmeticError, RecursionError):
        pass
    fix = "Export it as JSON, with a Type and an Amount for each credit."
    raise RowError(f"x_Credits is {cell[:60]!r}, which cannot be read. {fix}")


def _json(cell: str) -> Any:
    value = _DECODER.decode(cell.replace("\u00a0", " "))
    # BigQuery's console wraps a list in an object that names its column.
    if isinstance(value, dict) and len(value) == 1:
        (inner,) = value.values()
        return inner if isinstance(inner, list) else value
    return value


def _folded(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key.casefold(): value for key, value in pairs}


_DECODER = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_folded)
