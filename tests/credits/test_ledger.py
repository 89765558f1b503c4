from collections import Counter
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from autoscaler.credits import Ledger, accrue, cost_so_far
from autoscaler.model.money import Meter, cost
from tests.support.fleets import NOW, grant, make_fleet, make_runner

HOUR = 3_600_000


def balance(account, spent_by_day, now=NOW):
    fleet = make_fleet({"a": {"account": "x"}}, accounts={"x": account})
    ledger = Ledger()
    for day, amount in spent_by_day.items():
        ledger.add({Meter(date.fromisoformat(day), "x", "a", "cpu", Decimal(amount)): HOUR})
    return ledger.balances(fleet.accounts, now)["x"]


@given(st.lists(st.floats(0, 200_000), max_size=20))
def test_a_lifetime_costs_the_same_however_often_and_in_whatever_order_it_is_billed(moments):
    runner = make_runner(make_fleet(), price_per_hour=Decimal("0.1"))
    total = Counter()
    for offset in [*moments, 200_000, 200_000]:
        runner, charges = accrue(runner, NOW + offset)
        total.update(charges)

    assert sum(cost(m.price_per_hour, ms) for m, ms in total.items()) == Fraction(200_000, 36_000)
    assert cost_so_far(runner) == Fraction(200_000, 36_000)


def test_a_charge_is_split_at_midnight_utc():
    _, charges = accrue(make_runner(make_fleet()), NOW + 13 * 3600)

    assert {m.day.day: ms for m, ms in charges.items()} == {4: 12 * HOUR, 5: HOUR}


def test_a_runner_that_was_never_created_costs_nothing():
    runner = replace(make_runner(make_fleet()), created=False)

    assert accrue(runner, NOW + 60) == (runner, {})


def test_the_grant_that_expires_first_is_spent_first():
    grants = [grant(100), grant(30, expires="2026-03-04")]

    result = balance({"grants": grants}, {"2026-03-01": 40})

    assert (result.credit_left, result.credit_used, result.cash_this_month) == (90, 40, 0)


def test_a_grant_is_live_from_its_start_up_to_its_expiry():
    account = {"grants": [grant(100, "2026-03-04", "2026-03-05")]}

    def funded(day):
        return balance(account, {}, datetime(2026, 3, day, tzinfo=UTC).timestamp()).funded

    assert [funded(3), funded(4), funded(5)] == [False, True, False]


def test_the_cash_limit_starts_afresh_each_month():
    account = {"cash_limit_per_month": 50}

    assert balance(account, {"2026-02-28": 50, "2026-03-01": "49.99"}).funded
    assert not balance(account, {"2026-03-01": "49.99", "2026-03-02": "0.01"}).funded
