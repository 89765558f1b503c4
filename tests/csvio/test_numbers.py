"""Numbers are parsed as spreadsheets and people write them."""

from decimal import Decimal

import pytest

from autoscaler.csvio.numbers import number_readings


@pytest.mark.parametrize(
    ("cell", "point", "comma"),
    [
        ("12", "12", "12"),
        ("1.234", "1.234", "1234"),
        ("1,234", "1234", "1.234"),
        ("0.123", "0.123", None),
        ("1234,567", None, "1234.567"),
        ("1,234,567.5", "1234567.5", None),
        ("12,34,567", "1234567", None),
        ("1\u202f234,5 €", None, "1234.5"),
        ("1'234.50", "1234.5", None),
        ("($1,234.50)", "-1234.5", None),
        ("\u22120,5", None, "-0.5"),
        ("5.25-", "-5.25", None),
        ("USD 7.5", "7.5", None),
        ("8,00E-07", None, "0.0000008"),
        *((cell, None, None) for cell in ("", ".", "-", "NaN", "INF", "1,2,3", "1_0", "1e999")),
    ],
)
def test_readings(cell, point, comma):
    expected = {"point": point, "comma": comma}

    assert number_readings(cell) == {mark: Decimal(n) for mark, n in expected.items() if n}
