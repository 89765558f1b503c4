from dataclasses import replace

import pytest

from autoscaler.model.changes import Changes, Stored
from autoscaler.model.rollouts import Evidence, Rollout, Trial
from autoscaler.model.runners import Farewell
from autoscaler.model.timings import Timings
from autoscaler.scheduling.rollouts import Rollouts
from tests.support.fleets import make_fleet, make_runner

CLUSTERS = {"a": {"stage": "canary"}, "b": {"stage": "canary"}, "y": {}, "z": {}}
PROMOTED = {"image_policy": {"semver": "^2"}}


@pytest.mark.parametrize(
    ("pool", "failing", "gone_back"),
    [
        (PROMOTED, "ab", ["a", "b"]),
        (PROMOTED, "yz", []),
        ({}, "ab", ["a", "b"]),
        ({"image": "runner:2"}, "ab", []),
    ],
)
def test_only_a_stage_that_guards_another_goes_back_together(pool, failing, gone_back):
    fleet, changes = make_fleet(CLUSTERS, {"cpu": pool}), Changes()
    old = Trial("old", "runner:1", "", 0, Evidence(started=500, jobs=500))
    new = Trial("new", "runner:2", "", 0, Evidence(started=5, jobs=5))
    offers = {(name, "cpu"): Rollout("ci-runners", new, old) for name in CLUSTERS}
    rollouts = Rollouts(Stored(rollouts=offers), Timings())
    rollouts.hear_clusters({}, fleet, 1, changes)

    for cluster in failing * 2:  # too few on either to tell alone
        runner = replace(make_runner(make_fleet(), "r"), cluster=cluster, template="new")
        rollouts.hear_runner(runner, replace(runner, farewell=Farewell.FAILED), 2, changes)

    assert sorted(c for (c, _), r in changes.rollouts.items() if r.gone_back) == gone_back
