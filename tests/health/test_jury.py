import pytest

from autoscaler.health.jury import Jury
from autoscaler.health.work import Ending
from tests.health.court import MINUTE, SUSPECT, Court


class Sitting(Court):
    def __init__(self):
        super().__init__()
        self.jury, self.convicted = Jury(), set()
        self.outcomes = self.jury.outcomes

    def end(self, ending, *works):
        self.now += MINUTE
        for work in works:
            self.jury.hear(work.end(ending, self.now))
        self.convicted |= {node for (_, node), case in self.jury.deliberate() if case.is_proven}


@pytest.fixture
def court():
    court = Sitting()
    for number in range(5):
        court.fails(f"job{number}", "head" if number == 0 else None, SUSPECT)
    return court


def test_a_case_that_lacks_only_a_witness_is_settled_when_one_comes(court):
    assert not court.convicted
    court.witnesses()
    assert court.convicted == {SUSPECT}


def test_a_bad_nodes_failures_excuse_no_other():
    court = Sitting()
    for node in (SUSPECT, "next"):
        for number in range(5):
            court.fails(f"job{number}", f"commit{number}", node)
        court.witnesses()

    assert court.convicted == {SUSPECT, "next"}


def test_a_doubtful_case_is_settled_by_what_happens_later_in_another_cluster():
    court = Sitting()
    for commit, suite in (("one", "build"), ("two", "test")):
        court.end(Ending.FAILED, *(court.work(f"{suite} ({n})", commit, SUSPECT) for n in range(3)))
    court.witnesses()
    assert not court.convicted

    for number in range(3, 8):
        court.passes(f"test ({number})", "two", cluster="another", owned=True)
    assert court.convicted == {SUSPECT}
