import pytest

from autoscaler.credits.durations import Durations, durations_of, rung_of

HOUR = 3600


def test_the_unknown_is_taken_to_last_as_long_as_github_allows():
    assert durations_of({}, []) == Durations()
    assert durations_of({rung_of(60): 29}, []).longest == 6 * HOUR


@pytest.mark.parametrize("seconds", [1, 59, 600, 4000, 20 * HOUR])
def test_enough_jobs_give_a_bound_that_is_close_and_never_short(seconds):
    assert seconds <= durations_of({rung_of(seconds): 30}, []).longest < 1.2 * seconds


def test_quick_jobs_that_end_first_do_not_hide_slow_ones_that_still_run():
    assert durations_of({rung_of(60): 50}, [HOUR] * 50).remaining >= HOUR
