from autoscaler.model.changes import Stored
from autoscaler.model.jobs import JobState
from autoscaler.model.runners import RunnerState
from autoscaler.model.scale_sets import ScaleSetView
from autoscaler.model.timings import Timings
from autoscaler.state.events import JobsReported
from autoscaler.state.fleet_state import FleetState
from autoscaler.state.inputs import PassInputs
from autoscaler.state.scheduling_pass import run_pass
from tests.support.fleets import NOW, grant, make_fleet, make_job, make_runner
from tests.support.snapshots import healthy_views

FLEET = make_fleet({"a": {"account": "aws"}}, accounts={"aws": {"grants": [grant(1000)]}})


def inputs(now=NOW):
    return PassInputs(FLEET, now, {"cpu": ScaleSetView(1)}, healthy_views(FLEET))


def test_a_pass_turns_an_event_into_a_runner_that_is_yet_to_be_stored():
    state = FleetState(Stored(1), Timings())

    plan, changes = run_pass(state, [JobsReported([make_job()])], inputs(), name_suffix=lambda: "x")

    assert [placement.cluster for placement in plan.placements] == ["a"]
    assert [runner.state for runner in changes.runners.values()] == ["placed"]


def test_taking_a_snapshot_changes_nothing():
    state = FleetState(Stored(1), Timings())
    state.apply([JobsReported([make_job()])], NOW)

    snapshot = state.snapshot(inputs(NOW + 2 * 86400))

    assert len(snapshot.jobs) == 1  # advancing would have expired it, and recorded the grant
    assert not state.take_changes()


def test_a_snapshot_does_not_change_when_the_state_does():
    state = FleetState(Stored(1, [make_runner(FLEET, state=RunnerState.BUSY)]), Timings())
    snapshot = state.snapshot(inputs())
    done = make_job(state=JobState.COMPLETED, runner_name="r", conclusion="success")

    for seconds in (1, 2):
        run_pass(state, [JobsReported([done])], inputs(NOW + seconds), name_suffix=str)

    assert state.results
    assert (snapshot.results, [runner.state for runner in snapshot.runners]) == ({}, ["busy"])
