"""A trace is matched to a fleet's pools, shifted and repeated."""

from datetime import date

import pytest

from autoscaler.errors import UserError
from autoscaler.model.money import day_of
from autoscaler.sandbox.replay.workload import workload
from tests.support.fleets import make_fleet
from tests.support.traces import DAY, burst

NINE_DAYS = [job for day in range(9) for job in burst(1, at=day * DAY + 600)]


def days(load):
    return [day_of(job.queued_at) for job, _ in load.jobs]


def test_jobs_that_no_pool_serves_are_counted_and_left_out():
    load = workload(make_fleet(), burst(2) + burst(3, "macos"))

    assert (len(load.jobs), load.unserved) == (2, {("macos",): 3})


def test_a_trace_that_no_pool_serves_is_refused_with_its_labels():
    with pytest.raises(UserError, match=r"no pool serves any job.*\[macos\] \(3\)"):
        workload(make_fleet(), burst(3, "macos"))


@pytest.mark.parametrize(
    ("start", "monday"), [(date(2027, 1, 1), date(2027, 1, 4)), (date(2025, 1, 6),) * 2]
)
def test_a_moved_trace_keeps_its_weekdays(start, monday):
    moved = days(workload(make_fleet(), NINE_DAYS, start))

    assert (moved[0], len(moved)) == (monday, 9)


def test_a_repeated_trace_fills_every_day_once_under_new_ids():
    load = workload(make_fleet(), NINE_DAYS, date(2027, 1, 1), date(2027, 2, 1))

    assert days(load) == [date(2027, 1, day) for day in range(1, 32)]
    assert len({job.id for job, _ in load.jobs}) == 31


@pytest.mark.parametrize(
    ("trace", "until", "said"),
    [
        (NINE_DAYS[:3], date(2027, 1, 1), "has 3 of 7 days"),
        (NINE_DAYS, date(2026, 3, 2), "not after the start"),
        (burst(900) + NINE_DAYS, date(2999, 1, 1), "over 5,000,000 jobs"),
        (NINE_DAYS[::8], date(2026, 3, 5), "no job"),
    ],
)
def test_a_repeat_that_cannot_be_made_is_refused(trace, until, said):
    start = date(2026, 3, 3) if said == "no job" else None
    with pytest.raises(UserError, match=said):
        workload(make_fleet(), trace, start, until)
