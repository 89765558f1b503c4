from collections import Counter
from dataclasses import replace

import pytest

from autoscaler.model.changes import Stored
from autoscaler.model.clusters import ClusterView, ObservedRunner, Phase
from autoscaler.model.runners import RunnerState
from autoscaler.model.scale_sets import ScaleSetView
from autoscaler.model.timings import Timings
from autoscaler.scheduling import decide
from autoscaler.state.actions import Action, actions_due, needs_deregistering
from autoscaler.state.fleet_state import FleetState
from tests.support.fleets import NOW, make_fleet, make_runner
from tests.support.snapshots import VirtualFleet, advanced, healthy_views

TWO = {"a": {}, "b": {}}
NO_NODE = {"phase": Phase.UNSCHEDULABLE}


def placed_since(fleet, moment):
    return Counter(placement.cluster for at, placement in fleet.placements if at >= moment)


def retire_reasons(fleet):
    return Counter(
        runner.retire_reason
        for runner in fleet.fleet_state.runners.values()
        if runner.retire_reason
    )


@pytest.mark.parametrize(
    ("fault", "retire_reason", "seconds"),
    [
        pytest.param(NO_NODE, "unschedulable", 300, id="stock-out"),
        pytest.param({"has_pod": False}, "no_pod", 300, id="quota"),
        pytest.param({"pull_failing": True}, "image_pull", 300, id="image-pull"),
        pytest.param({"registered": False, "has_pod": False}, "unregistered", 120, id="dead-arc"),
        pytest.param({}, "never_started", 900, id="slow-pull"),
    ],
)
def test_waiting_runners_move_once_their_wait_is_over_and_no_sooner(fault, retire_reason, seconds):
    fleet = VirtualFleet(make_fleet(TWO))
    fleet.stuck["a"] = fault
    fleet.queue("cpu", seconds=9999, count=6)

    fleet.run(seconds)
    assert (fleet.waiting, retire_reasons(fleet)) == (3, {})
    fleet.run(60)

    assert (fleet.waiting, retire_reasons(fleet)) == (0, {retire_reason: 3})
    assert {runner.cluster for _, runner in fleet.started.values()} == {"b"}


@pytest.mark.parametrize(
    ("cluster", "pool", "offer", "seconds"),
    [
        (None, None, None, 300),
        ("1m", None, None, 60),
        ("20m", "10m", None, 1200),
        ("20m", "9m", 7, 7),
    ],
)
def test_an_offers_wait_wins_and_else_the_longer_one(cluster, pool, offer, seconds):
    key = "unschedulable_timeout"
    fleet = make_fleet({"a": {key: cluster, "pools": {"cpu": {key: offer}}}}, {"cpu": {key: pool}})

    assert fleet.unschedulable_timeout("a", "cpu") == seconds


def test_a_slow_node_and_then_a_slow_image_each_get_their_own_time():
    fleet = VirtualFleet(make_fleet({"a": {"unschedulable_timeout": "20m"}}))
    fleet.stuck["a"] = NO_NODE
    fleet.queue("cpu")
    fleet.run(1100)

    fleet.show(*fleet.fleet_state.runners.values(), phase=Phase.PENDING)
    fleet.run(800)
    fleet.stuck.clear()
    fleet.run(10)

    assert (fleet.waiting, len(fleet.placements)) == (0, 1)


def test_no_second_cluster_starts_a_node_while_the_first_ones_is_on_its_way():
    fleet = VirtualFleet(make_fleet({"a": {}, "b": {}}))
    fleet.stuck = dict.fromkeys("ab", NO_NODE | {"scaling_up": True})
    fleet.queue("cpu")

    fleet.run(9 * 60)
    fleet.stuck.clear()
    fleet.run(10)

    assert (fleet.waiting, len(fleet.placements)) == (0, 1)


def test_arc_is_not_dead_while_it_works_through_a_burst():
    fleet = VirtualFleet(make_fleet())
    fleet.stuck["a"] = {"registered": False}
    fleet.queue("cpu", count=5)
    fleet.run(10)

    for runner in list(fleet.fleet_state.runners.values()):
        fleet.run(50)
        fleet.show(runner, registered=True)

    assert retire_reasons(fleet) == {}


def test_arc_is_not_blamed_while_github_is_down():
    fleet = make_fleet(pools={"cpu": {"min_idle": 1}})
    runner = make_runner(fleet, state=RunnerState.STARTING)
    fleet_state = FleetState(Stored(1, [runner]), Timings())
    views = healthy_views(fleet, {"a": {"r": ObservedRunner("r", runner.namespace, "cpu", 1)}})

    def retired(seconds, problem):
        fleet_state.on_clusters(views, fleet, NOW + seconds)
        scale_sets = {"cpu": ScaleSetView(1, problem=problem)}
        return decide(advanced(fleet_state, fleet, NOW + seconds, scale_sets)).retirements.get("r")

    assert (retired(0, "503"), retired(1600, "503"), retired(1700, None)) == (None, None, None)
    assert retired(1730, None) == "unregistered"


def test_field_report_1_a_cluster_out_of_stock_is_left_alone_and_then_probed():
    fleet = VirtualFleet(make_fleet(TWO))
    fleet.stuck["a"] = NO_NODE
    each_step = lambda: fleet.queue("cpu", seconds=60)  # noqa: E731

    fleet.run(330, each_step=each_step)
    assert retire_reasons(fleet)["unschedulable"] == placed_since(fleet, NOW)["a"] > 25
    fleet.run(3600, each_step=each_step)
    assert 3 <= placed_since(fleet, NOW + 330)["a"] <= 8

    fleet.stuck.clear()
    fleet.run(1800, each_step=each_step)
    assert placed_since(fleet, fleet.now - 300) == {"a": 30, "b": 30}


def test_field_report_1_job_pods_that_find_no_node_clear_the_cluster_of_that_pool():
    fleet = VirtualFleet(make_fleet(TWO, {"cpu": {"min_idle": 4}}))
    fleet.queue("cpu", seconds=600, count=2)
    fleet.run(60)
    stuck = next(runner for _, runner in fleet.started.values() if runner.cluster == "a")

    fleet.show(stuck, job_pod_unschedulable=True, detail="its job's pod: no GPU")
    fleet.run(400)
    fleet.queue("cpu", count=5)
    fleet.run(60)

    live = [r for r in fleet.fleet_state.runners.values() if r.state is not RunnerState.GONE]
    assert [(r.name, r.state) for r in live if r.cluster == "a"] == [(stuck.name, "busy")]
    assert retire_reasons(fleet) == {"no_room_for_jobs": 2}
    assert fleet.fleet_state.runners[stuck.name].infra_failure == "its job's pod: no GPU"


@pytest.mark.parametrize(("outage", "waves"), [(60, [1, 4, 16, 179]), (10, [200])])
def test_a_cluster_that_is_back_from_an_outage_is_probed_and_ramps_up(outage, waves):
    fleet = VirtualFleet(make_fleet())
    fleet.outages.add("a")
    fleet.queue("cpu", seconds=9999, count=200)
    fleet.run(outage)

    fleet.outages.clear()
    fleet.run(200)

    assert list(Counter(at for at, _ in fleet.placements).values()) == waves


def test_a_trial_ends_by_itself_when_there_are_few_jobs():
    fleet = VirtualFleet(make_fleet())
    fleet.outages.add("a")
    fleet.run(60)
    fleet.outages.clear()
    fleet.queue("cpu")
    fleet.run(1000)

    fleet.queue("cpu", count=50)
    fleet.step(5)

    assert len(fleet.plan.placements) == 50


@pytest.mark.parametrize(
    ("seen", "action"),
    [
        pytest.param({"deleting": True}, None, id="being-deleted-is-not-stuck"),
        pytest.param({"phase": Phase.LOST}, None, id="its-node-may-come-back"),
        pytest.param({"phase": Phase.LOST, "evicted": True}, Action.DELETE, id="no-second-pod"),
    ],
)
def test_what_is_done_to_a_busy_runner_however_long_it_takes(seen, action):
    fleet = make_fleet()
    runner = make_runner(fleet, state=RunnerState.BUSY)
    observation = ObservedRunner("r", runner.namespace, "cpu", 1, Phase.RUNNING, marked_busy=True)
    view = healthy_views(fleet, {"a": {"r": replace(observation, **seen)}})["a"]

    assert actions_due([runner], view, NOW + 86400, Timings()) == (
        [(action, runner)] if action else []
    )
    assert not needs_deregistering(runner, NOW + 86400, Timings())


@pytest.mark.parametrize(
    ("fields", "swept"),
    [
        ({}, True),
        ({"swept": True}, False),
        ({"started_at": NOW}, False),
        ({"started_at": NOW, "infra_failure": "x"}, True),
    ],
)
def test_a_gone_runners_registration_is_looked_for_unless_its_job_ended_it(fields, swept):
    runner = make_runner(make_fleet(), state=RunnerState.GONE, **fields)

    assert needs_deregistering(runner, NOW + 60, Timings()) == swept


def test_an_outage_long_ago_does_not_ration_the_next_burst():
    fleet = VirtualFleet(make_fleet())
    fleet.outages.add("a")
    fleet.run(60)
    fleet.outages.clear()
    fleet.run(1000, step=100)

    fleet.queue("cpu", count=50)
    fleet.step(5)

    assert len(fleet.plan.placements) == 50


def test_a_job_pod_that_was_long_without_a_node_leaves_no_long_rest_behind():
    fleet = VirtualFleet(make_fleet())
    fleet.queue("cpu", seconds=7200)
    fleet.run(60)
    [runner] = fleet.fleet_state.runners.values()
    fleet.show(runner, job_pod_unschedulable=True)
    fleet.run(1260, step=10)

    fleet.show(runner, job_pod_unschedulable=False)
    queued_at, job = fleet.now, fleet.queue("cpu")
    fleet.run(60)

    assert fleet.started[job][0] - queued_at == 30


def test_a_runner_is_not_late_for_the_time_that_it_could_not_be_created():
    fleet = make_fleet({"a": {"unreachable_timeout": "10m"}}, {"cpu": {"min_idle": 1}})
    fleet_state = FleetState(Stored(1, [make_runner(fleet, state=RunnerState.PLACED)]), Timings())

    def retired(seconds):
        fleet_state.on_clusters(healthy_views(fleet), fleet, NOW + seconds)
        return decide(
            advanced(fleet_state, fleet, NOW + seconds, {"cpu": ScaleSetView(1)})
        ).retirements

    fleet_state.on_clusters({"a": ClusterView("cut off")}, fleet, NOW)
    assert (retired(180), retired(300)) == ({}, {"r": "never_started"})


def test_after_a_loss_a_capped_pool_waits_a_while_for_a_cluster_that_may_hold_its_runners():
    fleet = make_fleet(TWO, {"cpu": {"max_runners": 3, "min_idle": 1}, "other": {"min_idle": 1}})
    fleet_state, views = FleetState(Stored(emptied=True), Timings()), healthy_views(fleet)

    def served(seconds):
        fleet_state.on_clusters(views | {"a": ClusterView("cut off")}, fleet, NOW + seconds)
        scale_sets = dict.fromkeys(fleet.pools, ScaleSetView(1))
        return {
            p.pool
            for p in decide(advanced(fleet_state, fleet, NOW + seconds, scale_sets)).placements
        }

    assert (served(0), served(899), served(900)) == ({"other"}, {"other"}, {"cpu", "other"})
