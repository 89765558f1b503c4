"""Parses numbers in CSV cells, with either decimal mark, currency symbols and digit groups."""

import re
from decimal import Decimal

_CURRENCY = re.compile(r"US\$|[$€£¥₹]|^[A-Z]{3}(?![A-Za-z])|(?<![A-Za-z])[A-Z]{3}$")


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    gap = rf"[{other}'\u2019 \u00a0\u202f\u2009]"
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{2,3}})*{gap}[0-9]{{3}}"
    return re.compile(rf"([+-]?)\s*({whole})(?:[{mark}]([0-9]*))?([eE][+-]?[0-9]{{1,2}})?")


_PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}
_NOT_DIGIT = re.compile(r"\D")
_WHOLE = re.compile(r"(\d+)[.,]0+")

ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d\d", re.IGNORECASE)
"""Matches an id of twelve digits or more that a spreadsheet has rounded."""


def id_in(cell: str) -> str:
    """Returns an id without the '.0' that is added by a program that took it for a number."""
    return match[1] if (match := _WHOLE.fullmatch(cell)) else cell


def number_readings(cell: str) -> dict[str, Decimal]:
    """Returns the cell's value under each decimal mark that fits it."""
    text = _CURRENCY.sub("", cell).replace("\u2212", "-").strip()
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = f"-{text[1:-1].strip()}"
    elif text.endswith("-"):
        text = f"-{text[:-1]}"
    readings = {}
    for mark, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(text):
            sign, whole, fraction, exponent = match.groups("")
            if whole or fraction:
                readings[mark] = Decimal(f"{sign}{_NOT_DIGIT.sub('', whole)}.{fraction}{exponent}")
    return readings
