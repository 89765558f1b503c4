from dataclasses import replace

import pytest

from autoscaler.fleet.names import runner_prefix
from autoscaler.model.clusters import ClusterView, ObservedRunner, Orphan, Phase, Placeholder
from autoscaler.model.runners import RunnerState
from autoscaler.model.timings import Timings
from autoscaler.state.actions import (
    actions_due,
    needs_deregistering,
    own_orphans,
    spare_placeholders,
)
from tests.support.fleets import NOW, make_fleet, make_runner

FLEET = make_fleet()
RESERVING = make_fleet(pools={"cpu": {"container_mode": "kubernetes", "reserve": True}})
RUNNING = ObservedRunner("r", "ci-runners", "cpu", 1, Phase.RUNNING, has_pod=True)
CLEANING_UP = {"deleting": True, "has_pod": False, "has_hooks": True, "only_cleanup_left": True}
HELD = Placeholder("ci-runners", "node")


def due(records, **view):
    return [
        (action, r.name) for action, r in actions_due(records, ClusterView(**view), NOW, Timings())
    ]


@pytest.mark.parametrize(
    ("state", "deregistered", "seen", "expected"),
    [
        ("busy", False, {}, "mark_busy"),
        ("busy", True, {"marked_busy": True, "deleting": True, "has_pod": False}, None),
        ("retiring", False, {}, None),
        ("retiring", True, {}, "delete"),
        ("finished", False, {"phase": Phase.FAILED}, "delete"),
        ("finished", False, {}, None),
        ("finished", True, {}, "delete"),
        ("retiring", True, {"deleting": True}, None),
        ("retiring", True, CLEANING_UP, None),
        ("retiring", True, CLEANING_UP | {"only_cleanup_left": False}, "strip_finalizers"),
        ("retiring", False, {"deleting": True, "has_pod": False}, None),
        ("retiring", True, {"deleting": True, "has_pod": False}, "strip_finalizers"),
        ("finished", True, {"deleting": True, "phase": Phase.SUCCEEDED}, "strip_finalizers"),
    ],
)
def test_upkeep(state, deregistered, seen, expected):
    runner = make_runner(FLEET, state=RunnerState(state), at=NOW - 100, deregistered=deregistered)

    found = due([runner], runners={"r": replace(RUNNING, **seen)})

    assert found == ([(expected, "r")] if expected else [])


def test_a_runner_is_created_only_once_its_room_is_held_and_nobody_elses():
    new = make_runner(RESERVING, "new", RunnerState.PLACED)
    landed = replace(new, node="node")
    evicted = make_runner(RESERVING, node="node", unreserved_since=NOW)

    assert due([new]) == [("reserve", "new")]
    assert due([new], placeholders={"new": Placeholder("ci-runners")}) == []
    assert due([landed], placeholders={"new": HELD}) == [("create", "new")]
    assert due([landed, evicted], placeholders={"new": HELD}) == [("renew", "r")]


def test_a_placeholder_goes_once_the_jobs_pod_has_a_node_or_nobody_knows_it():
    runners = [
        make_runner(RESERVING, "waiting", RunnerState.BUSY),
        make_runner(RESERVING, "placed", RunnerState.BUSY, needs_placeholder=False),
    ]
    view = ClusterView(placeholders=dict.fromkeys(["waiting", "placed", "stray"], HELD))

    assert list(spare_placeholders(runners, view)) == ["placed", "stray"]


@pytest.mark.parametrize("infra_failure", [None, "its job's pod found no node"])
def test_a_running_pod_is_not_deleted_before_github_has_deregistered_its_runner(infra_failure):
    runner = make_runner(
        FLEET, state=RunnerState.FINISHED, at=NOW - 9999, infra_failure=infra_failure
    )

    assert needs_deregistering(runner, NOW, Timings())
    assert due([runner], runners={"r": RUNNING}) == []


def test_the_job_pod_of_a_stock_scale_set_is_never_taken_for_an_orphan():
    ours = Orphan("ci-runners", "x", runner_prefix("cpu", "a") + "12345678")
    stock = Orphan("ci-runners", "y", "cpu-a-4xk2p-runner-9zq7w")

    assert list(own_orphans("a", ClusterView(orphans=[stock, ours]))) == [ours]
    assert list(own_orphans("b", ClusterView(orphans=[stock, ours], former_names=["a"]))) == [ours]
