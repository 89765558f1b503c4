"""Dates and times are parsed as spreadsheets and people write them."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoscaler.csvio.times import iso_time, time_readings

MOMENT = datetime(2026, 3, 14, 15, 30, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-14 15:30:00 UTC",
        "2026-03-14t15:30:00.000z",
        "2026/3/14 21:00 +05:30",
        "2026-03-14 12:00 GMT-0330",
        "14.03.2026 16:30 CET",
        "14. 3. 2026, 15:30",
        "3/14/26 3:30 PM",
        "3/15/2026 12:30:00 a.m. UTC+9",
        "14-Mar-26 15:30",
        "Sat, 14 Mar 2026 15:30:00 GMT",
        "Sat Mar 14 15:30:00 UTC 2026",
        "March 14th, 2026 at 8:30am PDT",
        "46095,6458333333",
        "1773502200",
        "1773502200000",
    ],
)
def test_spellings_of_one_moment(cell):
    assert {iso_time(cell), *time_readings(cell).values()} - {None} == {MOMENT}


@pytest.mark.parametrize(
    "cell",
    [
        "",
        "15:30",
        "30:00.0",
        "14 March",
        "2026-14-03 15:30",
        "30/02/2026",
        "2026-03-14 15:30 IST",
        "2026-03-14 15:30 PM",
        "2026-03-14 15:61",
        "0001-01-01T00:00:00Z",
        "9999-12-31T23:59:59-05:00",
        "0",
        "########",
    ],
)
def test_nothing_is_made_to_fit(cell):
    assert (iso_time(cell), time_readings(cell)) == (None, {})


@given(st.datetimes(datetime(2001, 1, 1), datetime(2099, 1, 1), timezones=st.just(UTC)))  # noqa: DTZ001
def test_either_order_reads_back(moment):
    seconds = moment.replace(microsecond=0).timestamp()

    assert time_readings(f"{moment:%d/%m/%Y %H:%M:%S}")["day-first"] == seconds
    assert time_readings(f"{moment:%m/%d/%y %I:%M:%S %p}")["month-first"] == seconds
