import pytest

from autoscaler.health.blame import case_against
from autoscaler.health.work import Ending
from tests.health.court import SUSPECT, Court

JOBS = [f"job{number}" for number in range(24)]


@pytest.mark.parametrize("size", [2, 3, 4, 12])
def test_an_outage_convicts_no_node_even_once_it_is_over(size):
    court, nodes = Court(), [SUSPECT, *(f"other{n}" for n in range(1, size))]
    for ending in (Ending.PASSED, Ending.FAILED):
        for number, name in enumerate(JOBS * 2):
            court.end(ending, court.work(f"{name}-{number}", node=nodes[number % size]))
    court.passes("witness", node=nodes[1])

    assert case_against("a", SUSPECT, court.outcomes).weight < 0.5


def test_one_nodes_jobs_from_before_the_failures_are_no_witness_but_later_ones_are():
    court = Court()
    long_jobs = [court.work(f"long{number}", node="other") for number in range(3)]
    for name in JOBS[:6]:
        court.fails(name, node=SUSPECT)
    court.end(Ending.PASSED, *long_jobs)

    case = case_against("a", SUSPECT, court.outcomes)
    assert case.weight > 1
    assert not case.is_proven
    assert court.case().is_proven


def test_nor_is_a_lucky_job_in_an_outage():
    court, verdicts = Court(), []
    for name in JOBS[:6]:
        court.fails(name, node=SUSPECT)
    for _ in range(3):
        court.passes("lint", node="other")
        verdicts.append(case_against("a", SUSPECT, court.outcomes).is_proven)

    assert verdicts == [False, False, True]


@pytest.mark.parametrize(("own", "witnessed"), [(0, True), (24, False)])
def test_jobs_that_run_on_are_witnesses_unless_the_node_takes_nearly_all_the_work(own, witnessed):
    court = Court()
    old = court.work("old", node="other")
    court.now += 1
    for number in range(8):
        court.start(f"long{number}", node="other")
    for number in range(own):
        court.start(f"own{number}", node=SUSPECT)
    failures = [court.work(name, node=SUSPECT) for name in JOBS[:5]]
    court.now += 3000
    court.end(Ending.FAILED, *failures)
    assert not case_against("a", SUSPECT, court.outcomes).witnessed  # they may all be hanging
    court.end(Ending.PASSED, old)

    assert case_against("a", SUSPECT, court.outcomes).witnessed == witnessed


def test_nor_are_jobs_that_run_on_while_most_that_end_fail():
    court, nodes = Court(), ["x", "y", "z"]
    old = [court.work(f"old{number}", node=nodes[number % 3]) for number in range(6)]
    court.now += 1
    for number in range(12):
        court.start(f"long{number}", node=nodes[number % 3])
    failures = [court.work(name, node=SUSPECT) for name in JOBS[:5]]
    court.now += 3000
    court.end(Ending.FAILED, *failures)
    court.end(Ending.PASSED, *old[:2])
    assert case_against("a", SUSPECT, court.outcomes).witnessed

    court.end(Ending.FAILED, *old[2:])
    assert not case_against("a", SUSPECT, court.outcomes).witnessed


def test_an_outage_that_only_one_node_was_at_work_in_does_not_convict_it_afterwards():
    court = Court()
    for name in JOBS[:12]:
        court.fails(name, node=SUSPECT)
    court.passes("lint", node=SUSPECT)

    case = court.case()
    assert case.weight > 1
    assert not case.is_proven


def test_pods_that_start_nowhere_blame_no_node():
    court = Court()
    for _ in range(10):
        court.now += 1
        court.end(Ending.NOT_STARTED, court.work("", node=SUSPECT), court.work(""))

    case = court.case()
    assert {chance for _, chance in case.failures} == {10 / 13}  # the other 3 are its witnesses
    assert not case.is_proven
