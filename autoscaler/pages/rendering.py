"""Renders the HTML templates, with filters for money, numbers and dates. Every value is escaped."""

import re
from datetime import date
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

Json = dict[str, Any]

_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£"}
_NOTHING = "\N{EN DASH}"
# Control characters, those that reorder text, and surrogates, which UTF-8 cannot encode.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def render(template: str, currency: str, **values: object) -> str:
    return _environment(currency).get_template(template).render(currency=currency, **values)


@cache  # compiling the templates takes far longer than filling them in
def _environment(currency: str) -> Environment:
    def money(amount: float | None, places: int = 2) -> str:
        if amount is None:
            return _NOTHING
        sign = "\N{MINUS SIGN}" if round(amount, places) < 0 else ""
        symbol = _SYMBOLS.get(currency, f"{currency}\N{NO-BREAK SPACE}")
        return f"{sign}{symbol}{abs(amount):,.{places}f}"

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=_printable,
    )
    filters = money, cents, number, percent, plural, day, duration
    environment.filters |= {function.__name__: function for function in filters}
    return environment


def _printable(value: object) -> object:
    if isinstance(value, str) and not hasattr(value, "__html__"):
        return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", value)
    return value


def cents(amount: float) -> str:
    return f"{amount:,.2f}"


def number(value: float | None) -> str:
    if value is None:
        return _NOTHING
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}" if value >= 0.01 else "0"


def percent(share: float | None) -> str:
    """Formats a share as a percentage, never rounding a part to 0% or to 100%."""
    if share is None:
        return _NOTHING
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def day(iso: str) -> str:
    when = date.fromisoformat(iso[:10])
    return f"{when.day} {when:%b} {when.year}".replace(" ", "\N{NO-BREAK SPACE}")


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
