"""The scalar types of fleet.yaml. Each accepts the ways in which people write it."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import BeforeValidator, PlainSerializer, PlainValidator, WithJsonSchema

from autoscaler.errors import nearest, suggest
from autoscaler.fleet.problems import BadValueError

UNLIMITED = Decimal("Infinity")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_NUMBER = re.compile(r"[+-]?(\d{1,15}\.?\d{0,20}|\.\d{1,20})([eE][+-]?\d)?", re.ASCII)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[Tt ]\s*(.+))?", re.ASCII)
_DURATION_PART = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*([smhd])\s*", re.ASCII)
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_HOURS = re.compile(r"(\d\d?)(?::00)?\s*-\s*(\d\d?)(?::00)?", re.ASCII)


def _signed(value: object) -> Decimal:
    text = str(value).replace("_", "")
    if value is None or not _NUMBER.fullmatch(text):
        fix = "Write digits and at most one decimal point: no commas, units or currency signs."
        raise BadValueError(f"{value!r} is not a number", fix)
    return Decimal(text)


def _amount(value: object) -> Decimal:
    if (number := _signed(value)) < 0:
        raise BadValueError(f"{value} is negative", "Use 0 or more.")
    return number


def _whole(number: Decimal) -> int:
    if number != number.to_integral_value():
        raise BadValueError(f"{number} is not a whole number", "Round it.")
    return int(number)


def _share(value: object) -> Decimal:
    text = str(value).strip()
    share = _amount(text[:-1].rstrip()) / 100 if text.endswith("%") else _amount(text)
    if share > 1:
        raise BadValueError(f"{value} is more than the whole", "Write one such as 0.3 or 30%.")
    return share


def _cash_limit(value: object) -> Decimal:
    if str(value).casefold() == "unlimited":
        return UNLIMITED
    if nearest(str(value), ["unlimited"]):
        raise BadValueError(f"{value!r} is not a number", "Did you mean 'unlimited'?")
    return _amount(value)


def _day(value: object) -> date:
    fix = "Write the year first, as in 2026-03-01."
    if not (match := _YEAR_FIRST.fullmatch(str(value))):
        raise BadValueError(f"{value!r} is not a date", fix)
    try:
        day = date(int(match[1]), int(match[2]), int(match[3]))
        moment = datetime.fromisoformat(f"{day}T{(match[4] or '00:00').replace(' ', '')}")
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise BadValueError(f"{value!r} is not in the calendar", fix) from None
    if moment.time() != time():
        fix = f"Grants start and expire at midnight UTC: write {moment.date()}."
        raise BadValueError(f"{value!r} has a time of day", fix)
    return moment.date()


def _moment(value: object) -> datetime:
    """Parse a date and time. The result has no time zone unless the text has a UTC offset."""
    fix = "Write the year first, as in 2026-03-01 02:00."
    if not (match := _YEAR_FIRST.fullmatch(str(value).strip())):
        raise BadValueError(f"{value!r} is not a date and time", fix)
    clock = re.sub(r"^(\d:)", r"0\1", (match[4] or "00:00").upper().replace(" ", ""))
    try:
        day = date(int(match[1]), int(match[2]), int(match[3]))
        moment = datetime.fromisoformat(f"{day}T{clock.replace('UTC', 'Z')}")
    except ValueError:
        raise BadValueError(f"{value!r} is not in the calendar", fix) from None
    if not 2000 <= moment.year < 2200:
        raise BadValueError(f"{moment.year} is out of range", fix)
    return moment


def _duration_seconds(value: object) -> float:
    text = str(value).casefold()
    if _NUMBER.fullmatch(text):
        return float(_amount(text))
    if not text or _DURATION_PART.sub("", text):
        raise BadValueError(f"{value!r} is not a duration", "Write one such as 90s, 5m or 1h30m.")
    return sum(float(n) * _UNIT_SECONDS[unit] for n, unit in _DURATION_PART.findall(text))


def _weekday(word: str) -> int:
    word = word.strip().casefold()
    for index, name in enumerate(WEEKDAYS):
        if len(word) >= 3 and name.startswith(word):
            return index
    raise BadValueError(f"{word!r} is not a weekday", suggest(word, (d[:3] for d in WEEKDAYS)))


def _weekdays(value: object) -> frozenset[int]:
    days: set[int] = set()
    for part in value if isinstance(value, list) else str(value).split(","):
        first, _, last = str(part).partition("-")
        start, end = _weekday(first), _weekday(last or first)
        days.update((start + offset) % 7 for offset in range((end - start) % 7 + 1))
    return frozenset(days)


def _hours(value: object) -> range:
    """Hours since the midnight that starts the window, so 22-6 is range(22, 30)."""
    match = _HOURS.fullmatch(str(value))
    start, end = (int(match[1]), int(match[2])) if match else (0, 0)
    if start == end or start > 23 or end > 24:
        fix = "Write whole hours from 0 to 24, as in 8-18 or 22-6."
        raise BadValueError(f"{value!r} is not a range of hours", fix)
    return range(start, end if end > start else end + 24)


def _timezone(value: object) -> ZoneInfo:
    try:
        return ZoneInfo(str(value))
    except (KeyError, ValueError, OSError):
        match = nearest(str(value), available_timezones())
        fix = f"Did you mean '{match}'?" if match else "Use an IANA name such as Europe/Paris."
        raise BadValueError(f"unknown time zone {value!r}", fix) from None


def matching(pattern: str, what: str, fix: str) -> Callable[[str], str]:
    """A validator for text of a given shape."""
    compiled = re.compile(pattern, re.ASCII)

    def check(text: str) -> str:
        if not compiled.fullmatch(text):
            raise BadValueError(f"{text!r} is not {what}", fix)
        return text

    return check


def _accepts(*types: str, title: str) -> WithJsonSchema:
    return WithJsonSchema({"type": list(types), "$comment": title})


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _without_blanks(value: Any) -> Any:
    return {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value


OneOrMany = BeforeValidator(_listed)
DropsBlanks = BeforeValidator(_without_blanks)
"""Drops null entries from a mapping, so that null removes an inherited entry."""

Flag = Annotated[bool, WithJsonSchema({"type": ["boolean", "string"], "$comment": "true or false"})]

_AS_TEXT = PlainSerializer(str, when_used="json")
"""Serializes decimals as text. Otherwise pydantic warns of each such default in the JSON Schema."""
Amount = Annotated[
    Decimal, PlainValidator(_amount), _AS_TEXT, _accepts("number", "string", title="number")
]
CashLimit = Annotated[
    Decimal,
    PlainValidator(_cash_limit),
    _AS_TEXT,
    _accepts("number", "string", title="number or unlimited"),
]
Share = Annotated[
    Decimal, PlainValidator(_share), _AS_TEXT, _accepts("number", "string", title="share")
]
Count = Annotated[
    int,
    PlainValidator(lambda value: _whole(_amount(value))),
    _accepts("integer", "string", title="count"),
]
Integer = Annotated[
    int,
    PlainValidator(lambda value: _whole(_signed(value))),
    _accepts("integer", "string", title="integer"),
]
Day = Annotated[date, PlainValidator(_day), _accepts("string", title="date")]
Moment = Annotated[datetime, PlainValidator(_moment), _accepts("string", title="date and time")]
Seconds = Annotated[
    float, PlainValidator(_duration_seconds), _accepts("number", "string", title="duration")
]
Weekdays = Annotated[
    frozenset[int], PlainValidator(_weekdays), _accepts("string", "array", title="weekdays")
]
Hours = Annotated[range, PlainValidator(_hours), _accepts("string", title="hours")]
Timezone = Annotated[ZoneInfo, PlainValidator(_timezone), _accepts("string", title="time zone")]
