from dataclasses import replace

import pytest

from autoscaler.model.changes import Changes, Stored
from autoscaler.model.rollouts import Rollout, RunnerCounts, TemplateRecord
from autoscaler.model.runners import RetireReason
from autoscaler.model.timings import Timings
from autoscaler.state.rollouts import Rollouts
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
    old = TemplateRecord("old", "runner:1", "", 0, RunnerCounts(started=500, jobs=500))
    new = TemplateRecord("new", "runner:2", "", 0, RunnerCounts(started=5, jobs=5))
    offers = {(name, "cpu"): Rollout("ci-runners", new, old) for name in CLUSTERS}
    rollouts = Rollouts(Stored(rollouts=offers), Timings())
    rollouts.on_clusters({}, fleet, 1, changes)

    for cluster in failing * 2:  # too few on either to tell alone
        runner = replace(make_runner(make_fleet(), "r"), cluster=cluster, template="new")
        rollouts.on_runner(runner, replace(runner, retire_reason=RetireReason.FAILED), 2, changes)

    assert sorted(c for (c, _), r in changes.rollouts.items() if r.gone_back) == gone_back
