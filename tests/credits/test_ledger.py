"""The ledger splits charges into credit and cash."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoscaler.credits import Ledger, accrue, cost_so_far
from autoscaler.model.adjustments import BalanceRead, Billed, BillImported, LimitLifted
from autoscaler.model.money import Meter, cost, midnight
from tests.support.fleets import NOW, grant, make_fleet, make_runner

HOUR = 3_600_000


def march(day):
    return date(2026, 3, day)


class Story:
    """Account x in March 2026. All of a day's events happen at its noon, in the order told."""

    def __init__(self, *grants):
        self.ledger = Ledger()
        self.on(1).edit(*grants)

    def on(self, day):
        self.day, self.now = march(day), midnight(march(day)) + 43_200
        return self

    def edit(self, *grants):
        account = {"grants": grants, "cash_limit_per_month": 1000}
        self.accounts = make_fleet({"a": {"account": "x"}}, accounts={"x": account}).accounts
        self.ledger.balances(self.accounts, self.now)  # as a report might, ahead of the loop
        for edit in self.ledger.edits_in(self.accounts, self.now):
            self.ledger.adjust(edit)
        return self

    def spend(self, amount, cluster="a", milliseconds=HOUR):
        self.ledger.add({Meter(self.day, "x", cluster, "cpu", Decimal(amount)): milliseconds})
        return self

    def read(self, left):
        so_far = self.ledger.estimated_so_far("x", self.day)
        self.ledger.adjust(BalanceRead(self.now, "x", self.day, so_far, Decimal(left), 0, "", ""))
        return self

    def bill(self, day, amount, corrected_in=""):
        line = Billed("x", "a", march(day), Decimal(amount), corrected_in)
        self.ledger.adjust(BillImported(self.now, (line,), (), ""))
        return self

    @property
    def balance(self):
        return self.ledger.balances(self.accounts, self.now)["x"]

    @property
    def figures(self):
        """Credit used, cash and credit left."""
        return self.balance.credit_used, self.balance.cash_this_month, self.balance.credit_left

    @property
    def charges(self):
        days = self.ledger.days("x", self.accounts["x"], self.day)
        return {day.day.day: day.charged for day in days if day.charged}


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


# Edits


@pytest.mark.parametrize("day", [2, 3], ids=["the same day", "the next day"])
@pytest.mark.parametrize(
    ("grants", "left"),
    [
        pytest.param([], 0, id="removed"),
        pytest.param([grant(40)], 0, id="lowered"),
        pytest.param([grant(500)], 400, id="raised"),
        pytest.param([grant(500, expires="2027-01-01")], 400, id="raised and extended"),
        pytest.param([grant(100, starts="2026-02-01")], 0, id="corrected"),
        pytest.param([grant(100, expires="2026-03-02")], 0, id="cut short"),
        pytest.param([grant(100), grant(70, expires="2026-04-01")], 70, id="joined, backdated"),
        pytest.param([grant(100, "2026-10-01", "2027-01-01")], 0, id="replaced"),
    ],
)
def test_an_edit_leaves_past_credit_and_cash_as_they_were(day, grants, left):
    story = Story(grant(100)).on(2).spend(130)

    assert story.on(day).edit(*grants).figures == (100, 30, left)


def test_charges_on_either_side_of_an_edit_meet_the_grants_of_their_time():
    story = Story(grant(100)).spend(30).edit().spend(20).edit(grant(100)).spend(5)

    assert story.figures == (35, 20, 65)


def test_an_edit_leaves_no_rounding_remainder_as_cash():
    story = Story(grant(100)).spend(1, milliseconds=HOUR // 3).edit()

    assert story.figures == (Fraction(1, 3), 0, 0)


@pytest.mark.parametrize(
    "slip", [[], [grant(10)], [grant(100, "2026-03-03")], [grant(100, "2027-01-01", "2027-09-01")]]
)
def test_an_edit_that_is_reverted_gives_nothing_back(slip):
    story = Story(grant(100)).spend(60).on(3).edit(*slip)

    assert story.on(4).edit(grant(100)).figures == (60, 0, 40)


def test_a_renewal_is_whole_and_an_extension_keeps_what_was_left():
    def expired():
        return Story(grant(100, expires="2026-03-03")).spend(60).on(5)

    assert expired().edit(grant(100, "2026-03-03")).figures == (60, 0, 100)
    assert expired().edit(grant(100)).figures == (60, 0, 40)


def test_each_of_two_edited_grants_keeps_its_own_draws():
    story = Story(grant(50, expires="2026-04-01"), grant(100)).spend(70).on(2)

    story.edit(grant(200), grant(50, expires="2026-12-01"))

    assert [(terms.amount, left) for terms, left in story.balance.grants] == [(200, 180)]


def test_an_edit_holds_though_the_clock_stepped_back():
    story = Story(grant(100)).on(3).edit(grant(200)).on(2).edit(grant(300))

    assert story.on(4).figures == (0, 0, 300)


def test_a_new_price_applies_only_to_new_runners():
    def fleet(price):
        return make_fleet(
            {"a": {"account": "x", "pools": {"cpu": {"price_per_hour": price}}}},
            accounts={"x": {"grants": [grant(100)]}},
        )

    ledger = Ledger(accrue(make_runner(fleet(2)), NOW + 3600)[1])
    assert ledger.balances(fleet(7).accounts, NOW)["x"].charged == 2

    ledger.add(accrue(make_runner(fleet(7)), NOW + 3600)[1])
    assert ledger.balances(fleet(7).accounts, NOW)["x"].charged == 9


# Readings


def test_a_reading_moves_the_balance_and_no_charge():
    story = Story(grant(100)).spend(30).read(50).spend(5)

    assert story.figures == (35, 0, 45)
    assert story.on(2).read(90).figures == (35, 0, 90)


def test_a_reading_survives_a_bill_for_earlier_days():
    story = Story(grant(100)).spend(10).on(2).spend(10).on(3).read(50)

    assert story.on(4).bill(1, 25).bill(2, 15).figures == (40, 0, 50)


def test_a_reading_keeps_its_place_in_a_day_that_is_billed_later():
    story = Story(grant(100)).spend(10).read(50).spend(30)

    assert story.on(2).bill(1, 60).figures == (60, 0, 5)


def test_a_reading_survives_an_edit_of_another_grant():
    story = Story(grant(100)).spend(60).on(2).read(90).edit(grant(100, "2026-03-02")).spend(20)

    assert story.edit(grant(100, "2026-03-02"), grant(5, expires="2026-04-01")).figures[2] == 85


def test_a_late_grant_is_whole_until_a_reading_says_what_is_left():
    story = Story().spend(30).on(5).edit(grant(100))

    assert story.figures == (0, 30, 100)
    assert story.read(70).figures == (0, 30, 70)


# Bills


def test_the_ratio_corrects_only_later_days_that_have_no_bill():
    story = Story(grant(1000))
    for day in range(1, 6):
        story.on(day).spend(10)

    story.spend(7, cluster="other").bill(2, 15).bill(4, 25)

    assert story.charges == {1: 10, 2: 15, 3: 15, 4: 25, 5: 20 + 7}
    assert story.balance.ratios == {"a": 2}


def test_a_late_charge_for_a_billed_day_changes_the_ratio_but_not_that_day():
    story = Story(grant(1000)).spend(10).on(2).spend(10).bill(1, 30)
    assert story.charges == {1: 30, 2: 30}

    assert story.on(1).spend(10).on(2).charges == {1: 30, 2: 15}


@pytest.mark.parametrize(("billed", "ratio"), [(1000, 4), (0, 0.25), (-5, 0.25)])
def test_the_ratio_is_bounded_and_no_day_costs_less_than_nothing(billed, ratio):
    story = Story(grant(5000)).spend(10).on(2).bill(1, billed)

    assert (story.balance.ratios, story.balance.charged) == ({"a": ratio}, max(billed, 0))


def test_the_ratio_forgets_old_days_and_skips_those_without_runners():
    story = Story(grant(5000)).spend(10).bill(1, 40)
    for day in range(2, 16):
        story.on(day).spend(10).bill(day, 12)

    assert story.on(20).bill(16, 99).balance.ratios == {"a": 1.2}


def test_a_newer_figure_replaces_the_older_and_a_correction_adds_to_it():
    story = Story(grant(100)).spend(10).on(9).bill(1, 50).bill(1, 20)

    assert story.bill(1, -3, "2026-04").bill(1, -3, "2026-04").charges == {1: 17}


def test_a_lift_expires_by_itself():
    story = Story().spend(1000)
    story.ledger.adjust(LimitLifted(story.now, "x", story.now + 60, "", ""))
    assert story.balance.funded

    story.now += 60
    assert not story.balance.funded


def test_a_reading_keeps_its_place_among_clusters_whose_bills_differ():
    story = Story(grant(1000)).spend(10).on(2).bill(1, 30)

    story.spend(10).read(500).spend(10, cluster="b")

    assert story.balance.credit_left == 490
