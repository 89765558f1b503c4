"""FOCUS billing exports are read into daily costs by cluster."""

import csv
import gzip
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoscaler.csvio.bills import Payer, read_bills
from autoscaler.errors import UserError
from autoscaler.model.adjustments import Billed

PAYERS = [Payer("aws", name, None, {"cluster": name}) for name in ("east", "west")]


def march(day):
    return date(2026, 3, day)


def row(cost, day=1, hour=0, hours=24, cluster="east", **cells):
    start = datetime(2026, 3, day, tzinfo=UTC) + timedelta(hours=hour)
    return {
        "BillingAccountId": "0012",
        "BilledCost": cost,
        "BillingCurrency": "USD",
        "BillingPeriodStart": "2026-03-01T00:00:00Z",
        "ChargeCategory": "Usage",
        "ChargeClass": "NULL",
        "ChargePeriodStart": start.isoformat(),
        "ChargePeriodEnd": (start + timedelta(hours=hours)).isoformat(),
        "Tags": f'{{"cluster": "{cluster}"}}' if cluster else "NULL",
        "x_Credits": "",
    } | cells


def save(path, rows, delimiter=","):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, row(0), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bills")

    def read(*files, today=date(2026, 5, 1)):
        paths = [save(folder / f"{n}.csv", rows) for n, rows in enumerate(files)]
        return read_bills(paths, PAYERS, "USD", today)

    return read


def by_day(bill):
    return {line.day.day: line.amount for line in bill.lines}


def test_only_a_clusters_usage_is_billed(read):
    others = {"Purchase": 900, "TAX": 8, "credit": -7, "Adjustment": 6}
    rows = [row("0.1", hours=12), row("0.2", hour=12, hours=12), row(5, cluster="west")]
    rows += [row(4, cluster=None), row(99, cluster=None, BillingCurrency="EUR")]

    bill = read(rows + [row(cost, ChargeCategory=kind) for kind, cost in others.items()])

    assert bill.lines == (
        Billed("aws", "east", march(1), Decimal("0.3")),
        Billed("aws", "west", march(1), Decimal(5)),
    )
    assert bill.left_out == {
        "prepayments": 900,
        "tax": 8,
        "credits": -7,
        "adjustments": 6,
        "unrelated": 4,
    }
    assert (bill.rows, bill.incomplete_days) == (9, ())


def test_a_correction_has_its_own_line_and_covers_no_day(read):
    fix = row(-2, hours=1, ChargeClass="Correction", BillingPeriodStart="2026-04-01T00:00:00Z")

    bill = read([fix, row(9, day=5, hour=12, hours=12)])

    assert bill.lines == (Billed("aws", "east", march(1), Decimal(-2), "2026-04-01"),)
    assert bill.incomplete_days == (march(5),)


def test_googles_promotions_are_added_back_but_not_its_discounts(read):
    folded = '[{"Type": "PROMOTION", "Amount": -7.1}, {"Type": "DISCOUNT", "Amount": "-1"}]'

    bill = read([row("0.9", x_Credits=folded)])

    assert (by_day(bill), bill.left_out) == ({1: 8}, {"credits": Decimal("-7.1")})


def test_days_in_another_zone_are_spread_over_utc_days(read):
    bill = read([row(24, day=1, hour=8), row(48, day=2, hour=8)])

    assert (by_day(bill), bill.incomplete_days) == ({2: 8 + 32}, (march(1), march(3)))


@given(st.lists(st.tuples(st.decimals(-99, 999, places=11), st.integers(1, 9)), min_size=1))
def test_spreading_loses_nothing_in_any_order(read, charges):
    rows = [row(cost, hours=24 * days) for cost, days in charges] + [row(0), row(0, day=9)]

    assert sum(by_day(read(rows)).values()) == sum(cost for cost, _ in charges)
    assert read(rows) == read(rows[::-1])


def test_today_is_not_over(read):
    bill = read([row(3, hours=72)], today=march(2))

    assert (by_day(bill), bill.incomplete_days) == ({1: 1}, (march(2), march(3)))


def test_other_spending_shows_how_far_its_own_account_is_covered(read):
    ours = row(1, hour=9, hours=1)

    assert by_day(read([ours, row(5, cluster=None)])) == {1: 1}
    assert by_day(read([ours, row(5, cluster=None, BillingAccountId="13")])) == {}


def test_a_long_row_does_not_pass_for_the_days_that_it_spans(read):
    bill = read([row(100), row(50, day=2, hours=12), row(3, hours=72)])

    assert (by_day(bill), bill.incomplete_days) == ({1: 101}, (march(2), march(3)))


def test_the_parts_of_an_export_add_up(read):
    assert by_day(read([row(1, hours=12)], [row(1, hour=12, hours=12)])) == {1: 2}


def test_a_file_counts_once_however_it_is_packed_or_spelled(tmp_path):
    plain = save(tmp_path / "a.csv", [row("1.5"), row(2, day=2)])
    (packed := tmp_path / "a.csv.gz").write_bytes(gzip.compress(plain.read_bytes()))
    resaved = save(tmp_path / "b.csv", [row(2, day=2), row("1,50", BillingAccountId="12")], ";")
    paths, steps = [plain, plain, packed, resaved], []

    bill = read_bills(paths, PAYERS, "USD", march(9), progress=steps.append)

    assert (by_day(bill), bill.rows) == ({1: 1.5, 2: 2}, 2)
    assert sum(steps) == sum(path.stat().st_size for path in paths)


def test_two_downloads_of_one_month_are_refused(read):
    with pytest.raises(UserError, match="same charges for east on 2026-03-01"):
        read([row(1)], [row(1), row(2, day=2)])


def test_a_bill_that_matches_nothing_shows_what_it_holds(read):
    with pytest.raises(UserError, match="accounts: 0012\n  Its tags: cluster=north"):
        read([row(1, cluster="north")])
    with pytest.raises(UserError, match="no usage"):
        read([])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"BillingCurrency": "EUR"}, "is EUR, but the ledger is in USD"),
        ({"BilledCost": "NULL"}, "BilledCost is empty"),
        ({"BilledCost": "1e99"}, "no bill comes to"),
        ({"ChargeCategory": "Usgae"}, "Did you mean 'Usage'"),
        ({"ChargePeriodEnd": "2026-02-01"}, "before the start"),
        ({"Tags": "[1]"}, "cannot be read"),
        ({"x_Credits": '[{"Type": "PROMOTION", "Amount": "NaN"}]'}, "cannot be read"),
    ],
)
def test_a_bad_row_is_named(read, cells, message):
    with pytest.raises(UserError, match=rf"0\.csv, row 3: .*{message}"):
        read([row(1), row(1, **cells)])
