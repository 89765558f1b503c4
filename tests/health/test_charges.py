from autoscaler.health.charges import charge_of_case
from tests.health.court import SUSPECT, Court


def test_a_broken_commits_failures_do_not_crowd_out_the_evidence():
    court = Court()
    for number in range(5):
        court.fails(f"job{number}", node=SUSPECT)
    for number in range(12):
        court.fails(f"test ({number})", "broken", SUSPECT)
        court.fails(f"test ({number})", "broken", cluster="another", owned=True)

    charge = charge_of_case(court.case())
    assert charge.summary.startswith("17 of its last 17 jobs failed")
    assert [item.what.split()[0] for item in charge.evidence] == [f"job{n}" for n in range(5)]
