import pytest

from autoscaler.model.runners import RunnerState
from autoscaler.model.terminations import Termination, TerminationReason
from autoscaler.model.timings import Timings
from autoscaler.service.reports.job_endings import describe_ending
from tests.support.fleets import make_fleet, make_runner

MEMORY, DISK = TerminationReason.OUT_OF_MEMORY, TerminationReason.OVER_STORAGE_LIMIT


def ending(mode, conclusion="failure", **fields):
    fleet = make_fleet(pools={"cpu": {"container_mode": mode} if mode else {}})
    runner = make_runner(fleet, state=RunnerState.FINISHED, conclusion=conclusion, **fields)
    return describe_ending(runner, fleet, Timings())


@pytest.mark.parametrize(
    ("mode", "reason", "container", "in_job_pod", "key"),
    [
        (None, MEMORY, "runner", False, "resources.memory"),
        (None, DISK, "", False, "resources.ephemeral-storage"),
        ("dind", MEMORY, "dind", False, "resources.memory"),
        ("kubernetes", MEMORY, "runner", False, "runner_resources.memory"),
        ("kubernetes", MEMORY, "job", True, "resources.memory"),
        ("kubernetes", MEMORY, "postgres", True, "service_resources.memory"),
        ("kubernetes-novolume", DISK, "", True, "resources.ephemeral-storage"),
    ],
)
def test_a_job_over_its_limit_is_told_which_key_to_raise(mode, reason, container, in_job_pod, key):
    words, fix = ending(mode, termination=Termination(reason, "", container, in_job_pod))

    assert ("out of memory" if reason is MEMORY else "more disk") in words
    assert f"Raise pools.cpu.{key}," in fix


def test_an_eviction_is_given_in_the_kubelets_words():
    evicted = Termination(TerminationReason.EVICTED, "The node was low on resource: memory.")

    words, fix = ending(None, termination=evicted)

    assert "lost to the infrastructure" in words
    assert (words.endswith(evicted.message), fix) == (True, "Run the job again.")


def test_a_failed_job_whose_pod_never_came_is_told_of_host_ports():
    assert "not 5432:5432" in ending("kubernetes")[1]
    assert ending("kubernetes", awaits_job_pod=False) == ("", None)
    assert ending("kubernetes", "success") == ending(None) == ("", None)
