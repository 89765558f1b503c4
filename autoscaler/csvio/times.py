"""Parses dates and times in CSV cells. No part is guessed or swapped to make a cell fit."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache

DAY = 86400
ORDERS = ("day-first", "month-first")

_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (2000, 2100))
_SPREADSHEET_DAYS_TO_1970 = 25569
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Hours east of UTC. BST, CST and IST each name several zones, and so are not here.
_ZONES = {"": 0, "z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "jst": 9}
_ZONES |= {"edt": -4, "est": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}

_COUNT = re.compile(r"\d+([.,]\d+)?")
_WORDS = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|\b(at|of)\b|(?<=\d)(st|nd|rd|th)\b")
_CLOCK = re.compile(
    r"""(?:t|\b)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? \s*(?:([ap])\.?m\b\.?)?
    \s*([a-z]*) \s*(?:([+-])(\d\d?):?(\d\d)?)?""",
    re.VERBOSE,
)
_FIELDS = re.compile(r"[^\s,./-]+")


def day_of(seconds: float) -> date:
    return datetime.fromtimestamp(seconds, UTC).date()


def iso_time(cell: str) -> float | None:
    """Parses ISO 8601, the fast path for most cells. A time without a zone is in UTC."""
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        return None
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return seconds if _EARLIEST <= seconds < _LATEST else None


@lru_cache(maxsize=4096)
def time_readings(cell: str) -> dict[str, float]:
    """Returns the cell's time in Unix seconds, under each order of day and month that fits."""
    readings = {}
    for order in ORDERS:
        with suppress(ValueError, LookupError, OverflowError):
            seconds = _counted(cell) if _COUNT.fullmatch(cell) else _written(cell.lower(), order)
            if _EARLIEST <= seconds < _LATEST:
                readings[order] = round(seconds, 6)
    return readings


def _counted(cell: str) -> float:
    """Parses a spreadsheet's day number, Unix seconds or milliseconds, whose ranges do
    not overlap.
    """
    count = float(cell.replace(",", "."))
    if count < 1e5:
        return round((count - _SPREADSHEET_DAYS_TO_1970) * DAY)
    return count if count < 1e10 else count / 1000


def _written(text: str, order: str) -> float:
    if not (clock := _CLOCK.search(text)):
        return _midnight(text, order)
    hours, minutes, seconds, half, zone, sign, east_hours, east_minutes = clock.groups("")
    hour, minute, second = int(hours), int(minutes), float(seconds.replace(",", ".") or 0)
    if hour > (12 if half else 24) or minute > 59 or second >= 61 or int(east_hours or 0) > 14:
        raise ValueError(text)
    if half:
        hour = hour % 12 + 12 * (half == "p")
    east = _ZONES[zone] * 60
    if sign:
        east = int(f"{sign}1") * (int(east_hours) * 60 + int(east_minutes or 0))
    day = _midnight(f"{text[: clock.start()]} {text[clock.end() :]}", order)
    return day + (hour * 60 + minute - east) * 60 + second


@lru_cache(maxsize=1024)
def _midnight(text: str, order: str) -> float:
    first, second, third = _FIELDS.findall(_WORDS.sub(" ", text))
    if len(first) == 4 and first.isdecimal():
        year, month, day = first, second, third
    elif first.isalpha() or (order == "month-first" and not second.isalpha()):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    return datetime(
        int(f"20{year}" if len(year) == 2 else year),
        _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month),
        int(day),
        tzinfo=UTC,
    ).timestamp()
