import pytest

from autoscaler.health.detector import FaultDetector
from autoscaler.health.work import Ending
from tests.health.timeline import MINUTE, SUSPECT, Timeline


class DetectorTimeline(Timeline):
    def __init__(self):
        super().__init__()
        self.detector, self.quarantined = FaultDetector(), set()
        self.history = self.detector.history

    def end(self, ending, *works):
        self.now += MINUTE
        for work in works:
            self.detector.on_outcome(work.end(ending, self.now))
        self.quarantined |= {
            node for (_, node), found in self.detector.assess_due() if found.is_bad
        }


@pytest.fixture
def timeline():
    timeline = DetectorTimeline()
    for number in range(5):
        timeline.fails(f"job{number}", "head" if number == 0 else None, SUSPECT)
    return timeline


def test_a_node_with_enough_points_is_found_bad_once_other_nodes_pass(timeline):
    assert not timeline.quarantined
    timeline.peers_pass()
    assert timeline.quarantined == {SUSPECT}


def test_a_bad_nodes_failures_excuse_no_other():
    timeline = DetectorTimeline()
    for node in (SUSPECT, "next"):
        for number in range(5):
            timeline.fails(f"job{number}", f"commit{number}", node)
        timeline.peers_pass()

    assert timeline.quarantined == {SUSPECT, "next"}


def test_a_suspect_is_found_bad_by_what_happens_later_in_another_cluster():
    timeline = DetectorTimeline()
    for commit, suite in (("one", "build"), ("two", "test")):
        timeline.end(
            Ending.FAILED, *(timeline.work(f"{suite} ({n})", commit, SUSPECT) for n in range(3))
        )
    timeline.peers_pass()
    assert not timeline.quarantined

    for number in range(3, 8):
        timeline.passes(f"build ({number})", "one", cluster="another", owned=True)
        timeline.passes(f"test ({number})", "two", cluster="another", owned=True)
    assert timeline.quarantined == {SUSPECT}


def test_a_pass_assesses_a_bounded_number_of_nodes_and_the_rest_wait():
    timeline, detector = Timeline(), FaultDetector()
    for _ in range(100):
        detector.on_outcome(timeline.work("build").end(Ending.FAILED, MINUTE))

    assert [len(list(detector.assess_due())) for _ in range(5)] == [30, 30, 30, 10, 0]
