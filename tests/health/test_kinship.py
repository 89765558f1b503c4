"""One mistake in the code, all of whose failures happen to fall on one node."""

import pytest

from autoscaler.health.work import Ending, line_of
from tests.health.court import SUSPECT, Court

AXES = ("distributed", "default", "slow")
MATRIX = [f"linux / test ({axis}, {shard}, 8)" for axis in AXES for shard in range(8)]
JOBS = ["build", "test", "lint", "docs", "mypy"]


def at_once(court, names, commit, ending=Ending.FAILED, node=SUSPECT, **more):
    court.end(ending, *(court.work(name, commit, node, **more) for name in names))


def one_value_of_a_matrix(court):
    at_once(court, MATRIX[:8], "head")
    at_once(court, MATRIX[8:], "head", Ending.PASSED, node=None)


def a_nightly_run_with_no_new_commit(court):
    for _ in range(10):
        at_once(court, MATRIX[:8], "head", Ending.PASSED, node=None)
        court.now += 86400
    at_once(court, MATRIX[:8], "head")


def a_pull_request_pushed_again_and_again_with_fail_fast(court):
    for name in MATRIX[:8]:
        court.fails(name, node=SUSPECT, branch="feature")
        court.passes(name, branch="main")
    court.now += 1
    at_once(court, MATRIX, "mended", Ending.PASSED, node=None, branch="feature")


def a_merge_queue(court):
    for group in range(6):
        branch = line_of(f"gh-readonly-queue/main/pr-{group}-abc")
        at_once(court, JOBS[:3], f"g{group}", branch=branch)
        at_once(court, JOBS[3:], f"g{group}", Ending.PASSED, node=None, branch=branch)
        court.green(JOBS, runs=3)


def a_commit_that_is_broken_in_this_cluster_only(court):
    at_once(court, JOBS, "head")
    at_once(court, MATRIX, "head", Ending.PASSED, node=None, cluster="another", owned=True)


def a_broken_step_that_a_warm_cache_reaches_first(court):
    for name in MATRIX:
        court.start(name, "head")
    at_once(court, JOBS, "head")


def one_test_in_the_same_shard_of_each_configuration(court):
    for shard in range(4):
        ending, node = (Ending.FAILED, SUSPECT) if shard == 2 else (Ending.PASSED, None)
        works = [court.work(f"{job} / test (default, {shard})", "head", node) for job in JOBS]
        for work in works:
            court.end(ending, work)


def a_commit_that_is_run_again(court):
    for _ in range(3):
        for name in JOBS[:3]:
            court.fails(name, "head", SUSPECT)
    at_once(court, MATRIX, "head", Ending.PASSED, node=None)


def a_stack_of_pull_requests(court):
    stack = [court.work(name, f"pr{number}", SUSPECT) for number in range(4) for name in JOBS[:2]]
    court.green(JOBS, runs=1)
    court.end(Ending.FAILED, *stack)


def a_job_that_always_fails(court):
    for _ in range(60):
        court.fails("new", node=SUSPECT)


def a_commit_that_no_webhook_named(court):
    court.end(Ending.FAILED, *(court.work(name, node=SUSPECT, branch="") for name in JOBS))


def a_job_that_runs_out_of_memory(court):
    for _ in range(20):
        court.now += 1
        at_once(court, ["build"], "head", Ending.LOST)


@pytest.fixture
def court():
    court = Court()
    court.green(MATRIX + JOBS)
    return court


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
def test_it_convicts_no_node(court, mistake):
    mistake(court)

    case = court.case()
    assert len(case.failures) >= 5
    assert case.weight < 0.9


def test_one_job_on_one_branch_does_if_it_passes_elsewhere_in_between(court):
    for _ in range(5):
        court.fails("build", node=SUSPECT, branch="main")
        court.green(["build"], runs=3)

    assert court.case().is_proven


def test_a_loss_is_excused_by_the_same_on_another_node(court):
    at_once(court, ["build"], "head", Ending.LOST)
    alone = court.chance()
    court.end(Ending.LOST, court.work("build", "head", cluster="another"))

    assert (alone, court.chance()) == (0.02, 0.5)


def test_a_donors_losses_do_not_push_out_that_excuse(court):
    at_once(court, ["build"], "head", Ending.LOST)
    for _ in range(50):
        court.green(["build"], runs=1)
        court.end(Ending.LOST, court.work("build", cluster="donor"))
    court.end(Ending.LOST, court.work("build", "head", cluster="ours", owned=True))

    assert court.chance() >= 0.5
