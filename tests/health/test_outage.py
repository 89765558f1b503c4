import pytest

from autoscaler.health.assessment import assess
from autoscaler.health.work import Ending
from tests.health.timeline import SUSPECT, Timeline

JOBS = [f"job{number}" for number in range(24)]


@pytest.mark.parametrize("size", [2, 3, 4, 12])
def test_an_outage_quarantines_no_node_even_once_it_is_over(size):
    timeline, nodes = Timeline(), [SUSPECT, *(f"other{n}" for n in range(1, size))]
    for ending in (Ending.PASSED, Ending.FAILED):
        for number, name in enumerate(JOBS * 2):
            timeline.end(ending, timeline.work(f"{name}-{number}", node=nodes[number % size]))
    timeline.passes("peer", node=nodes[1])

    assert assess("a", SUSPECT, timeline.history).weight < 0.5


def test_pods_that_start_nowhere_blame_no_node():
    timeline = Timeline()
    for _ in range(10):
        timeline.now += 1
        timeline.end(Ending.NOT_STARTED, timeline.work("", node=SUSPECT), timeline.work(""))

    found = timeline.assess()
    assert {chance for _, chance in found.failures} == {1}
    assert not found.is_bad


@pytest.mark.parametrize("fellows", [1, 2, 3])
def test_bad_nodes_do_not_excuse_each_other_while_several_others_pass(fellows):
    timeline, bad = Timeline(), [SUSPECT, *(f"bad{n}" for n in range(fellows))]
    for turn in range(30):
        timeline.end(
            Ending.FAILED, *(timeline.work(f"job-{turn}-{node}", node=node) for node in bad)
        )
        timeline.passes("lint", node=f"healthy{turn % 8}")
        if assess("a", SUSPECT, timeline.history).is_bad:
            break

    assert turn < 10
