from autoscaler.scheduling.runner_index import RunnerIndex
from tests.support.fleets import grant, make_fleet
from tests.support.snapshots import VirtualFleet


def test_the_totals_that_the_books_keep_equal_a_fresh_count_at_every_pass():
    clusters = {"a": {"account": "x", "capacity": {"cpu": 32}}, "b": {"capacity": {"cpu": 24}}}
    pools = {"cpu": {"min_idle": 1}, "other": {}}
    fleet = VirtualFleet(make_fleet(clusters, pools, accounts={"x": {"grants": [grant(999)]}}))
    fleet.queue("cpu", seconds=100, count=12)
    fleet.queue("other", seconds=400, count=5)
    snapshots = []

    for _ in range(150):
        fleet.step(10)
        snapshots.append(fleet.plan.snapshot)

    for snapshot in snapshots:
        fresh = RunnerIndex.of(snapshot.runners)
        fresh.forget_registrations(snapshot.now - snapshot.timings.registration_window)
        assert snapshot.runner_index == fresh
    assert max(sum(snapshot.runner_index.busy.values()) for snapshot in snapshots) == 7
