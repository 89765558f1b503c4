from dataclasses import replace

import pytest

from autoscaler.fleet.names import runner_prefix
from autoscaler.model.changes import Stored
from autoscaler.model.clusters import ClusterView, ObservedRunner, Phase
from autoscaler.model.runners import RunnerState
from autoscaler.model.timings import Timings
from autoscaler.scheduling.demand import measure
from autoscaler.state.fleet_state import FleetState
from tests.support.fleets import NOW, make_fleet
from tests.support.snapshots import advanced

FLEET = make_fleet(
    {"donor": {"trust": "donated", "pools": {"cpu": {}}}, "own": {}}, {"cpu": {}, "release": {}}
)


def claims(pool, numbers):
    names = (f"{runner_prefix(pool, 'donor')}{number:08}" for number in numbers)
    seen = {"phase": Phase.RUNNING, "registered": True, "marked_busy": True}
    runners = {name: ObservedRunner(name, "ci-runners", pool, 1, **seen) for name in names}
    return {"donor": ClusterView(runners=runners)}


def test_a_donors_made_up_runners_are_few_and_stand_for_no_real_one():
    fleet_state = FleetState(Stored(), Timings())
    for second in range(5):
        numbers = range(1000 * second, 1000 * second + 1000)
        fleet_state.on_clusters(claims("cpu", numbers), FLEET, NOW + second)

    assert len(fleet_state.runners) == 200
    assert measure(advanced(fleet_state, FLEET, NOW + 5, {}))["cpu"].active == 0


def test_a_donor_cannot_claim_runners_of_a_pool_that_it_does_not_offer():
    fleet_state = FleetState(Stored(), Timings())
    fleet_state.on_clusters(claims("release", range(3)), FLEET, NOW)

    assert not fleet_state.runners


def test_one_that_github_says_has_a_job_is_busy():
    fleet_state = FleetState(Stored(), Timings())
    fleet_state.on_clusters(claims("cpu", [0]), FLEET, NOW)
    [name] = fleet_state.runners

    fleet_state.on_deregistration(name, NOW, refused=True)

    assert fleet_state.runners[name].state is RunnerState.BUSY


def shown(cluster, name, pool="cpu", **more):
    seen = {"phase": Phase.RUNNING, "registered": True, "marked_busy": True} | more
    return {
        cluster: ClusterView(runners={name: ObservedRunner(name, "ci-runners", pool, 1, **seen)})
    }


@pytest.mark.parametrize(
    ("cluster", "name", "adopted"),
    [
        ("own", runner_prefix("cpu", "its former name") + "bcdfghjk", True),
        ("own", runner_prefix("cpu", "donor") + "bcdfghjk", False),
        ("own", "cpu-x7k2p-runner-b4x9z", False),
        ("donor", runner_prefix("cpu", "its former name") + "bcdfghjk", False),
        ("removed", runner_prefix("cpu", "another") + "bcdfghjk", False),
    ],
)
def test_only_an_owned_cluster_adopts_runners_named_for_a_former_one(cluster, name, adopted):
    fleet_state = FleetState(Stored(), Timings())
    fleet_state.on_clusters(shown(cluster, name), FLEET, NOW)

    assert (name in fleet_state.runners) == adopted


@pytest.mark.parametrize(("cluster", "cpu"), [("own", 1000), ("donor", 8000)])
def test_an_adopted_runner_has_the_size_that_it_was_placed_with_unless_a_donor_says_so(
    cluster, cpu
):
    fleet_state, name = FleetState(Stored(), Timings()), runner_prefix("cpu", cluster) + "bcdfghjk"
    fleet_state.on_clusters(shown(cluster, name, size={"cpu": 1000}), FLEET, NOW)

    assert fleet_state.runners[name].resources["cpu"] == cpu


def test_an_adopted_runner_has_the_target_of_its_namespace():
    fleet_state, name = (
        FleetState(Stored(), Timings()),
        runner_prefix("removed", "own") + "bcdfghjk",
    )
    view = replace(shown("own", name, "removed")["own"], targets={"ci-runners": "labs"})
    fleet_state.on_clusters({"own": view}, FLEET, NOW)

    assert fleet_state.runners[name].target == "labs"


def test_a_donor_that_has_left_the_fleet_gets_no_runner_adopted():
    name = runner_prefix("cpu", "left") + "x"
    seen = ObservedRunner(name, "ci-runners", "cpu", 1, registered=True, marked_busy=True)

    def adopted(former_donor):
        state = FleetState(Stored(1), Timings())
        view = ClusterView(runners={name: seen}, former_donor=former_donor)
        state.on_clusters({"left": view}, FLEET, NOW)
        return list(state.runners)

    assert (adopted(former_donor=False), adopted(former_donor=True)) == ([name], [])
