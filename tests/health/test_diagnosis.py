from autoscaler.health.assessment import assess
from autoscaler.health.diagnosis import diagnose_failures
from tests.health.timeline import SUSPECT, Timeline


def test_a_broken_commits_failures_do_not_crowd_out_the_evidence():
    timeline = Timeline()
    for number in range(5):
        timeline.fails(f"job{number}", node=SUSPECT)
    for number in range(12):
        timeline.fails(f"test ({number})", "broken", SUSPECT)
        timeline.fails(f"test ({number})", "broken", cluster="another", owned=True)

    diagnosis = diagnose_failures(timeline.assess())
    assert diagnosis.summary.startswith("17 of its last 17 jobs failed")
    assert [item.what.split()[0] for item in diagnosis.evidence] == [f"job{n}" for n in range(5)]


def test_only_a_bad_node_is_described_as_one():
    timeline = Timeline()

    def conclusion():
        found = assess("a", SUSPECT, timeline.history)
        return diagnose_failures(found).summary.partition("which ")[2]

    timeline.fails("job", node=SUSPECT)
    assert conclusion() == "may still be chance"
    for number in range(4):
        timeline.fails(f"job{number}", node=SUSPECT)
    assert conclusion() == "may be an outage"
    timeline.peers_pass()
    assert conclusion() == "is unlikely on a healthy node"
