"""One mistake in the code, all of whose failures happen to fall on one node."""

import pytest

from autoscaler.health.work import Ending, logical_branch
from tests.health.timeline import SUSPECT, Timeline

AXES = ("distributed", "default", "slow")
MATRIX = [f"linux / test ({axis}, {shard}, 8)" for axis in AXES for shard in range(8)]
JOBS = ["build", "test", "lint", "docs", "mypy"]


def at_once(timeline, names, commit, ending=Ending.FAILED, node=SUSPECT, **more):
    timeline.end(ending, *(timeline.work(name, commit, node, **more) for name in names))


def one_value_of_a_matrix(timeline):
    at_once(timeline, MATRIX[:8], "head")
    at_once(timeline, MATRIX[8:], "head", Ending.PASSED, node=None)


def a_nightly_run_with_no_new_commit(timeline):
    for _ in range(10):
        at_once(timeline, MATRIX[:8], "head", Ending.PASSED, node=None)
        timeline.now += 86400
    at_once(timeline, MATRIX[:8], "head")


def a_pull_request_pushed_again_and_again_with_fail_fast(timeline):
    for name in MATRIX[:8]:
        timeline.fails(name, node=SUSPECT, branch="feature")
        timeline.passes(name, branch="main")
    timeline.now += 1
    at_once(timeline, MATRIX, "mended", Ending.PASSED, node=None, branch="feature")


def a_merge_queue(timeline):
    for group in range(6):
        branch = logical_branch(f"gh-readonly-queue/main/pr-{group}-abc")
        at_once(timeline, JOBS[:3], f"g{group}", branch=branch)
        at_once(timeline, JOBS[3:], f"g{group}", Ending.PASSED, node=None, branch=branch)
        timeline.green(JOBS, runs=3)


def a_commit_that_is_broken_in_this_cluster_only(timeline):
    at_once(timeline, JOBS, "head")
    at_once(timeline, MATRIX, "head", Ending.PASSED, node=None, cluster="another", owned=True)


def a_broken_step_that_a_warm_cache_reaches_first(timeline):
    for name in MATRIX:
        timeline.start(name, "head")
    at_once(timeline, JOBS, "head")


def one_test_in_the_same_shard_of_each_configuration(timeline):
    for shard in range(4):
        ending, node = (Ending.FAILED, SUSPECT) if shard == 2 else (Ending.PASSED, None)
        works = [timeline.work(f"{job} / test (default, {shard})", "head", node) for job in JOBS]
        for work in works:
            timeline.end(ending, work)


def a_commit_that_is_run_again(timeline):
    for _ in range(3):
        for name in JOBS[:3]:
            timeline.fails(name, "head", SUSPECT)
    at_once(timeline, MATRIX, "head", Ending.PASSED, node=None)


def a_stack_of_pull_requests(timeline):
    stack = [
        timeline.work(name, f"pr{number}", SUSPECT) for number in range(4) for name in JOBS[:2]
    ]
    timeline.green(JOBS, runs=1)
    timeline.end(Ending.FAILED, *stack)


def a_job_that_always_fails(timeline):
    for _ in range(60):
        timeline.fails("new", node=SUSPECT)


def a_commit_that_no_webhook_named(timeline):
    timeline.end(Ending.FAILED, *(timeline.work(name, node=SUSPECT, branch="") for name in JOBS))


def a_job_that_runs_out_of_memory(timeline):
    for _ in range(20):
        timeline.now += 1
        at_once(timeline, ["build"], "head", Ending.LOST)


@pytest.fixture
def timeline():
    timeline = Timeline()
    timeline.green(MATRIX + JOBS)
    return timeline


@pytest.mark.parametrize(
    "mistake",
    [
        one_value_of_a_matrix,
        a_nightly_run_with_no_new_commit,
        a_pull_request_pushed_again_and_again_with_fail_fast,
        a_merge_queue,
        a_commit_that_is_broken_in_this_cluster_only,
        a_broken_step_that_a_warm_cache_reaches_first,
        one_test_in_the_same_shard_of_each_configuration,
        a_commit_that_is_run_again,
        a_stack_of_pull_requests,
        a_job_that_always_fails,
        a_commit_that_no_webhook_named,
        a_job_that_runs_out_of_memory,
    ],
)
def test_it_quarantines_no_node(timeline, mistake):
    mistake(timeline)

    found = timeline.assess()
    assert len(found.failures) >= 5
    assert found.weight < 0.9


def test_one_job_on_one_branch_does_if_it_passes_elsewhere_in_between(timeline):
    for _ in range(5):
        timeline.fails("build", node=SUSPECT, branch="main")
        timeline.green(["build"], runs=3)

    assert timeline.assess().is_bad


def test_a_loss_is_excused_by_the_same_on_another_node(timeline):
    at_once(timeline, ["build"], "head", Ending.LOST)
    alone = timeline.chance()
    timeline.end(Ending.LOST, timeline.work("build", "head", cluster="another"))

    assert (alone, timeline.chance()) == (0.02, 1)


def test_a_donors_losses_do_not_push_out_that_excuse(timeline):
    at_once(timeline, ["build"], "head", Ending.LOST)
    for _ in range(50):
        timeline.green(["build"], runs=1)
        timeline.end(Ending.LOST, timeline.work("build", cluster="donor"))
    timeline.end(Ending.LOST, timeline.work("build", "head", cluster="ours", owned=True))

    assert timeline.chance() >= 0.5
