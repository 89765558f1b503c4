from dataclasses import replace

import pytest

from autoscaler.model.changes import Stored
from autoscaler.model.clusters import Phase, Sighting
from autoscaler.model.jobs import JobState
from autoscaler.model.runners import RunnerState
from autoscaler.model.timings import Timings
from autoscaler.scheduling.books import Books
from tests.support.fleets import NOW, make_fleet, make_job, make_runner
from tests.support.snapshots import healthy_views

LOST, RUNNING = {"phase": Phase.LOST, "detail": "its node is not ready"}, {}
ENDED, KILLED, ABSENT = {"phase": Phase.SUCCEEDED}, {"phase": Phase.FAILED}, None


def story(*events):
    """One a minute: what the cluster shows of a busy runner, or the conclusion of its job."""
    fleet = make_fleet()
    runner = make_runner(fleet, state=RunnerState.BUSY)
    books, now = Books(Stored(1, [runner]), Timings()), NOW
    seen = Sighting("r", runner.namespace, "cpu", 1, Phase.RUNNING, has_pod=True, marked_busy=True)
    for event in events:
        now += 60
        if isinstance(event, str):
            job = make_job(
                1, JobState.COMPLETED, runner_name="r", conclusion=event, completed_at=now
            )
            books.hear_job(job, now)
        else:
            shown = {} if event is ABSENT else {"r": replace(seen, **event)}
            books.hear_clusters(healthy_views(fleet, {"a": shown}), fleet, now)
    return books.snapshot(fleet, now, {})


@pytest.mark.parametrize(
    ("events", "result"),
    [
        pytest.param(["success", ENDED], "success", id="passes"),
        pytest.param(["failure", ENDED], "failure", id="tests-fail"),
        pytest.param(["timed_out"], "failure", id="times-out"),
        pytest.param(["cancelled", "cancelled"], "cancelled", id="cancelled-and-repeated"),
        pytest.param([LOST, "failure"], "infrastructure", id="node-lost"),
        pytest.param([KILLED, "failure"], "infrastructure", id="runner-killed"),
        pytest.param([ABSENT, ABSENT, "failure"], "infrastructure", id="vanishes"),
        pytest.param([ENDED, ENDED, "failure"], "infrastructure", id="pod-replaced-unseen"),
        pytest.param([LOST, RUNNING, "failure"], "failure", id="node-comes-back"),
        pytest.param([LOST, "success"], "success", id="passes-all-the-same"),
        pytest.param(["failure", KILLED], "failure", id="killed-after-its-job"),
        pytest.param([], "unknown", id="github-never-says"),
    ],
)
def test_each_job_is_counted_once_by_whose_doing_its_end_was(events, result):
    snapshot = story(RUNNING, *events, *[ABSENT] * 20)

    assert (snapshot.results, snapshot.runners) == ({("a", "cpu", result): 1}, ())


def test_a_lost_runners_room_is_free_once_its_pod_is_gone_for_good():
    gone = {"phase": Phase.PENDING, "has_pod": False}

    assert story(LOST, gone).census.used == {"a": {"cpu": 8000}}
    assert story(LOST, gone, gone | {"deleting": True}).census.used == {}
