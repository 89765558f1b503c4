import pytest

from autoscaler.health.assessment import assess
from autoscaler.health.work import Ending
from tests.health.timeline import MINUTE, SUSPECT, Timeline

JOBS = [f"job{number}" for number in range(24)]


def test_one_nodes_jobs_from_before_the_failures_rule_out_no_outage_but_later_ones_do():
    timeline = Timeline()
    long_jobs = [timeline.work(f"long{number}", node="other") for number in range(3)]
    timeline.now += 10 * MINUTE
    for name in JOBS[:6]:
        timeline.fails(name, node=SUSPECT)
    timeline.end(Ending.PASSED, *long_jobs)

    found = assess("a", SUSPECT, timeline.history)
    assert found.weight > 1
    assert not found.is_bad
    assert timeline.assess().is_bad


@pytest.mark.parametrize(("lead", "ruled_out"), [(0, True), (5, True), (10 * MINUTE, False)])
def test_a_job_rules_out_an_outage_only_if_it_began_along_with_the_failures(lead, ruled_out):
    timeline = Timeline()
    timeline.passes("lint", node=SUSPECT)
    timeline.now += 30 * MINUTE
    others = [timeline.work(f"long{number}", node="other") for number in range(3)]
    timeline.now += lead
    timeline.end(Ending.FAILED, *(timeline.work(name, node=SUSPECT) for name in JOBS[:5]))
    timeline.end(Ending.PASSED, *others)

    assert assess("a", SUSPECT, timeline.history).outage_ruled_out == ruled_out


def test_hours_of_passes_before_an_outage_do_not_rule_it_out():
    timeline = Timeline()
    for _ in range(60):
        timeline.passes("lint", node="other")
    timeline.passes("lint", node=SUSPECT)
    for name in JOBS[:6]:
        timeline.fails(name, node=SUSPECT)

    assert not assess("a", SUSPECT, timeline.history).outage_ruled_out


def test_one_or_two_lucky_jobs_do_not_rule_out_an_outage():
    timeline, conclusions = Timeline(), []
    for name in JOBS[:6]:
        timeline.fails(name, node=SUSPECT)
    for _ in range(3):
        timeline.passes("lint", node="other")
        conclusions.append(assess("a", SUSPECT, timeline.history).is_bad)

    assert conclusions == [False, False, True]


@pytest.mark.parametrize(("own", "ruled_out"), [(0, True), (24, False)])
def test_jobs_that_run_on_count_unless_the_node_takes_nearly_all_the_work(own, ruled_out):
    timeline = Timeline()
    old = timeline.work("old", node="other")
    timeline.now += 1
    for number in range(8):
        timeline.start(f"long{number}", node="other")
    for number in range(own):
        timeline.start(f"own{number}", node=SUSPECT)
    failures = [timeline.work(name, node=SUSPECT) for name in JOBS[:5]]
    timeline.now += 1500
    timeline.end(Ending.FAILED, *failures)
    timeline.now += 1500
    assert not assess("a", SUSPECT, timeline.history).outage_ruled_out  # they may all be hanging
    timeline.now += MINUTE
    timeline.end(Ending.PASSED, old)

    assert assess("a", SUSPECT, timeline.history).outage_ruled_out == ruled_out


@pytest.mark.parametrize(("minutes", "ruled_out"), [(2, True), (15, False)])
def test_running_jobs_do_not_count_if_they_may_be_waiting_for_the_same_timeout(minutes, ruled_out):
    timeline = Timeline()
    timeline.green(JOBS, runs=1, minutes=10)
    old = timeline.work("old", node="other")
    timeline.now += 10 * MINUTE
    for name in JOBS[5:]:
        timeline.start(name)
    failures = [timeline.work(name, node=SUSPECT) for name in JOBS[:5]]
    timeline.now += minutes * MINUTE
    timeline.end(Ending.FAILED, *failures)
    timeline.now += 2 * MINUTE
    timeline.end(Ending.PASSED, old)

    found = assess("a", SUSPECT, timeline.history)
    assert found.weight > 1
    assert found.outage_ruled_out == ruled_out


def test_running_jobs_do_not_count_while_most_that_end_fail():
    timeline, nodes = Timeline(), ["x", "y", "z"]
    old = [timeline.work(f"old{number}", node=nodes[number % 3]) for number in range(6)]
    timeline.now += 1
    for number in range(12):
        timeline.start(f"long{number}", node=nodes[number % 3])
    failures = [timeline.work(name, node=SUSPECT) for name in JOBS[:5]]
    timeline.now += 1500
    timeline.end(Ending.FAILED, *failures)
    timeline.now += 1500
    timeline.end(Ending.PASSED, *old[:2])
    assert assess("a", SUSPECT, timeline.history).outage_ruled_out

    timeline.end(Ending.FAILED, *old[2:])
    assert not assess("a", SUSPECT, timeline.history).outage_ruled_out


def test_an_outage_that_only_one_node_was_at_work_in_does_not_quarantine_it_afterwards():
    timeline = Timeline()
    for name in JOBS[:12]:
        timeline.fails(name, node=SUSPECT)
    timeline.passes("lint", node=SUSPECT)

    found = timeline.assess()
    assert found.weight > 1
    assert not found.is_bad


def test_passes_after_an_outage_do_not_outweigh_the_failures_during_it():
    timeline = Timeline()
    for number, name in enumerate(JOBS[:6]):
        other = [timeline.work(f"other{number}")] if number > 3 else []
        timeline.end(Ending.FAILED, timeline.work(name, node=SUSPECT), *other)
    for _ in range(10):
        timeline.peers_pass()

    found = timeline.assess()
    assert found.weight > 1
    assert not found.is_bad


def test_passes_do_not_count_once_the_nodes_own_jobs_run_on_again():
    timeline = Timeline()
    for name in JOBS[:5]:
        timeline.fails(name, node=SUSPECT)
    timeline.start("healthy", node=SUSPECT)
    timeline.now += 10 * MINUTE

    found = timeline.assess()
    assert found.weight > 1
    assert not found.is_bad


def failures_until_quarantined(timeline, meanwhile):
    for number, name in enumerate(JOBS, 1):
        work = timeline.work(name, node=SUSPECT)
        timeline.history.add(work.end(Ending.FAILED, timeline.now + 15))
        meanwhile(number)
        if assess("a", SUSPECT, timeline.history).is_bad:
            return number
    return None


def test_a_node_that_fails_jobs_at_once_does_not_wait_for_long_ones_to_pass_elsewhere():
    timeline = Timeline()
    old = [timeline.work(f"old{number}", node="other") for number in range(len(JOBS) + 1)]
    timeline.now += 10 * MINUTE

    def meanwhile(number):
        for _ in range(3):
            timeline.start("long")
        timeline.end(Ending.PASSED, old[number])

    assert failures_until_quarantined(timeline, meanwhile) == 5


def test_a_node_that_takes_all_new_jobs_is_found_after_sixteen():
    timeline = Timeline()
    old = [timeline.work(f"old{number}") for number in range(len(JOBS) + 1)]
    timeline.now += 10 * MINUTE

    assert failures_until_quarantined(timeline, lambda n: timeline.end(Ending.PASSED, old[n])) == 16


def test_a_node_that_takes_all_new_jobs_is_found_in_a_cluster_of_two():
    timeline = Timeline()
    old = [timeline.work(f"old{number}", node="other") for number in range(len(JOBS) + 1)]
    timeline.now += 10 * MINUTE

    assert failures_until_quarantined(timeline, lambda n: timeline.end(Ending.PASSED, old[n])) == 16


def test_one_pools_passes_say_nothing_of_anothers_image():
    timeline = Timeline()
    for _ in range(6):
        timeline.now += 1
        timeline.end(Ending.NOT_STARTED, timeline.work("", node=SUSPECT, pool="gpu"))
    timeline.fails("flaky", node=SUSPECT)

    found = timeline.assess()
    assert found.weight > 1
    assert not found.is_bad

    for name in JOBS[:4]:
        timeline.fails(name, node=SUSPECT)
    assert timeline.assess().is_bad
