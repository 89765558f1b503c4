"""The rule for a bad node. `python -m benchmarks.quarantine` tries it on whole months."""

import random

import pytest

from autoscaler.health.assessment import could_be_bad
from autoscaler.health.peers import PeerResults
from autoscaler.health.work import Ending
from benchmarks.quarantine import meets_target
from benchmarks.quarantine_month import Month
from tests.health.timeline import MINUTE, SUSPECT, Timeline

SHARDS = [f"test ({n})" for n in range(8)]


def test_five_unrelated_failures_quarantine_a_node_though_nothing_is_known_of_the_jobs():
    timeline, conclusions = Timeline(), []
    for number in range(5):
        timeline.fails(f"job{number}", node=SUSPECT)
        conclusions.append(timeline.assess().is_bad)

    assert conclusions == [False] * 4 + [True]


def test_four_failures_are_too_few_even_of_jobs_that_never_fail():
    timeline, names = Timeline(), [f"job{number}" for number in range(5)]
    timeline.green(names)
    for name in names[:4]:
        timeline.fails(name, node=SUSPECT)
    assert not timeline.assess().is_bad

    timeline.fails(names[4], node=SUSPECT)
    assert timeline.assess().is_bad


def test_the_worked_example_of_the_manual():
    timeline = Timeline()
    timeline.green(["build", "lint", "docs", "unit"])
    for run in range(50):
        (timeline.passes if run % 5 else timeline.fails)("e2e")
    timeline.green(["other"], runs=30)
    for name in ("build", "e2e"):
        timeline.fails(name, node=SUSPECT)
    timeline.fails("docs", "broken", SUSPECT)
    timeline.fails("docs", "broken", cluster="another", owned=True)
    for name in ("lint", "unit"):
        timeline.fails(name, node=SUSPECT)
    found = timeline.assess()
    assert [round(chance, 2) for _, chance in found.failures] == [0.02, 0.2, 1, 0.02, 0.02]
    assert (round(6 * found.weight, 1), found.is_bad) == (5.8, False)

    timeline.fails("build", node=SUSPECT)
    found = timeline.assess()
    assert (round(6 * found.weight, 1), found.is_bad) == (7.5, True)


def test_failures_that_other_nodes_explain_do_not_count_towards_the_five():
    timeline = Timeline()
    for number in range(4):
        timeline.fails(f"job{number}", node=SUSPECT)
    weight = timeline.assess().weight
    for name in SHARDS * 5:
        timeline.fails(name, "broken", SUSPECT)
        timeline.fails(name, "broken", cluster="another", owned=True)

    assert timeline.assess().weight == pytest.approx(weight, abs=0.01)
    assert weight < 1


def test_a_packed_node_is_quarantined_by_five_jobs_of_two_commits_whose_others_run_on():
    timeline, names = Timeline(), [f"{suite} ({n})" for suite in "abcde" for n in range(4)]
    timeline.green(names, runs=20, minutes=10)
    theirs = {"a (0)": "one", "b (1)": "one", "c (2)": "one", "d (3)": "two", "e (0)": "two"}
    own = [timeline.work(name, commit, SUSPECT) for name, commit in theirs.items()]
    for commit in ("one", "two"):
        for name in names:
            if theirs.get(name) != commit:
                timeline.start(name, commit)
    timeline.end(Ending.FAILED, *own)

    assert timeline.assess().is_bad


def test_the_quick_check_passes_over_no_node_that_has_enough_points():
    chance, enough = random.Random(1), 0
    for _ in range(60):
        timeline = Timeline()
        for _ in range(40):
            node = chance.choice([SUSPECT, None, None])
            failing = chance.random() < (0.8 if node else 0.15)
            ending = (
                chance.choice([Ending.FAILED] * 6 + [Ending.LOST]) if failing else Ending.PASSED
            )
            what = f"job{chance.randrange(9)}", f"commit{chance.randrange(12)}", node
            timeline.end(ending, timeline.work(*what))
        if timeline.assess().weight >= 1:
            enough += 1
            assert could_be_bad("a", SUSPECT, timeline.history)

    assert enough >= 10


@pytest.mark.parametrize("shards", [SHARDS, [f"test-{n}" for n in range(8)]])
def test_one_commit_never_quarantines_a_node_even_if_its_jobs_pass_elsewhere(shards):
    timeline = Timeline()
    for number in range(20):
        timeline.passes(f"other{number}", "head")
    timeline.end(Ending.FAILED, *(timeline.work(name, "head", SUSPECT) for name in shards))
    assert not timeline.assess().is_bad

    for name in shards:
        timeline.passes(name, "head")
    assert timeline.assess().weight == pytest.approx(4 / 6)

    for name in ("lint", "docs"):
        timeline.fails(name, node=SUSPECT)
    assert timeline.assess().is_bad


@pytest.mark.parametrize("idle_minutes", [10, 60])
def test_a_broken_suite_and_one_flake_do_not_quarantine_a_node(idle_minutes):
    timeline = Timeline()
    timeline.green([*SHARDS, "lint"])
    timeline.passes("lint", node=SUSPECT)
    timeline.now += idle_minutes * MINUTE
    timeline.end(Ending.FAILED, *(timeline.work(name, "head", SUSPECT) for name in SHARDS[:4]))
    timeline.fails("lint", node=SUSPECT)

    assert not timeline.assess().is_bad


def test_a_node_that_spoils_every_other_job_is_quarantined_too():
    timeline = Timeline()
    for number in range(10):
        timeline.passes("lint", node=SUSPECT)
        timeline.fails(f"job{number}", node=SUSPECT)
    timeline.peers_pass()  # half of the jobs would survive such an outage, so six must pass

    assert timeline.assess().is_bad


def test_so_is_one_that_spoils_every_fifth_job():
    timeline = Timeline()
    timeline.green(["lint"])
    for number in range(5 * 60):
        if number % 5 == 4:
            timeline.green([f"job{number}"], runs=1)
            timeline.fails(f"job{number}", node=SUSPECT)
        else:
            timeline.passes("lint", node=SUSPECT)
        timeline.peers_pass()

    assert timeline.assess().is_bad


def test_the_jobs_that_a_machine_takes_with_it_count_once():
    weights = []
    for jobs in (SHARDS[:1], SHARDS):
        timeline = Timeline()
        timeline.end(Ending.LOST, *(timeline.work(name, node=SUSPECT) for name in jobs))
        weights.append(timeline.assess().weight)

    assert 0 < weights[0] == weights[1] < 1


def test_a_large_node_on_which_nothing_starts_is_quarantined():
    timeline = Timeline()
    for _ in range(4):
        timeline.now += 1
        timeline.end(Ending.NOT_STARTED, *(timeline.work("", node=SUSPECT) for _ in range(32)))

    assert timeline.assess().is_bad


def test_a_long_job_from_before_the_fault_does_not_clear_a_node():
    timeline = Timeline()
    long_job = timeline.work("long", node=SUSPECT)
    for number in range(5):
        timeline.passes("lint")
        timeline.fails(f"job{number}", node=SUSPECT)
    timeline.end(Ending.PASSED, long_job)

    assert timeline.assess().is_bad


@pytest.fixture(scope="module")
def findings():
    return Month(seed=1, days=2).run()


def test_flaky_tests_and_broken_commits_blame_only_the_nodes_that_are_bad(findings):
    assert findings.failed > 1000
    assert (findings.wrongly_quarantined, findings.missed) == (0, {})
    assert findings.caught


def test_outages_and_odd_commits_blame_no_healthy_node_either():
    harsh = Month(seed=1, days=1, harsh=True).run()

    assert harsh.failed > 500
    assert harsh.wrongly_quarantined == 0


def test_bad_nodes_are_caught_within_the_target(findings):
    assert meets_target([findings])


def test_the_work_of_an_assessment_is_bounded_however_many_jobs_a_node_loses(monkeypatch):
    timeline, searches, search = Timeline(), [], PeerResults.chance_of
    monkeypatch.setattr(PeerResults, "chance_of", lambda *a: searches.append(1) or search(*a))
    for _ in range(300):
        timeline.now += 3 * MINUTE
        timeline.end(Ending.LOST, timeline.work("build", node=SUSPECT))

    assert timeline.assess().failures
    assert 0 < len(searches) <= 100
