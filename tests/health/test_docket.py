from autoscaler.health.docket import Docket


def all_due(docket, now):
    return list(iter(lambda: docket.next(now), None))


def test_clusters_take_turns_and_each_has_a_bound():
    docket = Docket()
    for number in range(5000):
        docket.call(("noisy", f"n{number}"))
    docket.call(("quiet", "n0"))

    due = all_due(docket, 0)
    assert due[:3] == [("noisy", "n0"), ("quiet", "n0"), ("noisy", "n1")]
    assert len(due) == 1001


def test_a_case_waits_longer_the_older_its_last_failure_is():
    docket = Docket()
    docket.adjourn(("a", "fresh"), now=1000, last_failure=1000, for_a_witness=False)
    docket.adjourn(("a", "stale"), now=1000, last_failure=0, for_a_witness=False)

    due = [all_due(docket, now) for now in (1009, 1010, 1099, 1100, 9999)]
    assert due == [[], [("a", "fresh")], [], [("a", "stale")], []]


def test_a_pass_calls_only_its_clusters_cases_that_wait_for_a_witness():
    docket = Docket()
    for place, for_a_witness in ((("a", "x"), True), (("a", "y"), False), (("b", "x"), True)):
        docket.adjourn(place, 0, 0, for_a_witness)
    docket.witness_came(("b", "x"))  # a node is no witness for itself
    docket.witness_came(("a", "z"))
    assert all_due(docket, 1) == [("a", "x")]

    docket.forget_cluster("b")
    assert all_due(docket, 99) == [("a", "y")]
