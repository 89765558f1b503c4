"""The order in which layers are built and destroyed."""

import pytest

from autoscaler.errors import UserError
from autoscaler.infra.layers import (
    HUB,
    Layer,
    LayerGraph,
    LayerSelection,
    Unit,
    build_waves,
    destroy_waves,
)

NETWORK, CLUSTER, PLATFORM = Layer.NETWORK, Layer.CLUSTER, Layer.PLATFORM
STACKS = {"eks": [NETWORK, CLUSTER, PLATFORM], "own": [CLUSTER, PLATFORM]}


def layout(scope, **hub):
    stacks = {name: STACKS[name] for name in scope.clusters or STACKS}
    return LayerGraph(stacks, **{"has_hub": True} | hub)


def told(waves):
    return [" ".join("-" * s.destroy + str(s.unit) for s in wave) for wave in waves]


@pytest.mark.parametrize(
    ("scope", "waves"),
    [
        (
            LayerSelection(),
            ["eks/network", "eks/cluster own/cluster", "eks/platform own/platform", "hub"],
        ),
        (LayerSelection(["own"]), ["own/cluster", "own/platform", "hub"]),
        (LayerSelection(layers=[PLATFORM, NETWORK]), ["eks/network", "eks/platform own/platform"]),
        (LayerSelection(["own"], [NETWORK]), []),
    ],
)
def test_building_goes_up(scope, waves):
    assert told(build_waves(layout(scope), scope)) == waves


def test_the_hub_waits_only_for_the_cluster_that_it_runs_on():
    (step,) = build_waves(layout(LayerSelection(), hub_cluster="eks"), LayerSelection())[-1]

    assert step.after == (Unit(CLUSTER, "eks"),)


@pytest.mark.parametrize(
    ("scope", "missing", "waves"),
    [
        (LayerSelection(["own"]), [], ["hub", "-own/platform", "-own/cluster"]),
        (LayerSelection(["own"]), ["own/platform", "own/cluster"], ["hub"]),
        (LayerSelection(["eks"]), ["eks/platform"], ["-eks/cluster", "-eks/network"]),
        (LayerSelection(layers=[Layer.HUB]), [], ["-hub"]),
        (LayerSelection(layers=[PLATFORM]), [], ["hub", "-eks/platform -own/platform"]),
        (
            LayerSelection(),
            ["eks/platform", "eks/cluster"],
            ["-hub", "-own/platform", "-own/cluster", "-eks/network"],
        ),
    ],
)
def test_destroying_deregisters_and_then_goes_down(scope, missing, waves):
    planned = destroy_waves(layout(scope), scope, lambda unit: str(unit) not in missing, ["own"])

    assert told(planned) == waves
    assert all(HUB in s.after for wave in planned for s in wave if s.unit.cluster == "own")


@pytest.mark.parametrize(
    ("scope", "hub", "message"),
    [
        (LayerSelection(["eks"], [NETWORK]), {}, "eks/cluster stands on eks/network"),
        (LayerSelection(["eks"], [NETWORK, PLATFORM]), {}, "eks/cluster stands on eks/network"),
        (LayerSelection(["eks"]), {"hub_cluster": "eks"}, "hub stands on eks/network"),
        (LayerSelection(["own"]), {"has_hub": False}, "the hub still has own registered"),
    ],
)
def test_what_others_stand_on_is_not_destroyed(scope, hub, message):
    with pytest.raises(UserError, match=message):
        destroy_waves(layout(scope, **hub), scope, lambda unit: True, ["own"])
