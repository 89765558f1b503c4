from dataclasses import replace

from autoscaler.model.jobs import JobState, Step
from autoscaler.model.runners import RunnerState
from autoscaler.model.timings import Timings
from autoscaler.service.monitoring.job_trace import job_trace
from autoscaler.state.lifecycle import new_runner
from tests.support.fleets import make_fleet, make_job

FLEET = make_fleet()


def trace(steps=(), conclusion="success", **facts):
    job = replace(make_job(1), state=JobState.COMPLETED, runner_name="r", conclusion=conclusion)
    job = replace(job, created_at=1000, started_at=1050, completed_at=1600)
    usual = {"state": RunnerState.GONE, "state_since": 1600, "conclusion": conclusion}
    runner = replace(new_runner("r", "cpu", "a", 1, FLEET, 1001), **usual | facts)
    return job_trace(job, "cpu", runner, steps, FLEET, Timings()).root


def times(span):
    return {child.name: (child.start, child.end) for child in span.children}


def test_the_wait_is_split_into_placing_and_starting():
    assert times(trace(registered_at=1004, ready_at=1045)) == {
        "queued": (1000, 1050),
        "placed": (1001, 1004),
        "pod start": (1004, 1045),
        "run": (1050, 1600),
    }


def test_a_warm_runners_start_is_no_part_of_the_wait():
    root = trace(placed_at=100, registered_at=104, ready_at=145)

    assert times(root)["placed"] == times(root)["pod start"] == (1000, 1000)
    assert root.children[2].attributes["autoscaler.runner.startup"] == 45


def test_a_failed_step_is_marked_and_so_is_its_job():
    root = trace([Step("a", 1050, 1060, "success"), Step("b", 1060, 1600, "failure")], "failure")

    assert root.error == "failure"
    assert [step.error for step in root.children[-1].children] == [None, "failure"]


def test_a_job_lost_to_the_infrastructure_says_how():
    root = trace(conclusion="failure", infra_failure="its node was preempted")

    assert root.error == "its node was preempted"
    assert root.attributes["cicd.pipeline.task.run.result"] == "error"
