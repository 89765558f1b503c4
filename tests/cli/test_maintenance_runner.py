"""How a hook, or a qualification, is stopped."""

import sys
import threading

import pytest

from autoscaler.api.maintenance import GET_TIMETABLE, HeartbeatReply, Timetable, TrainReport
from autoscaler.cli import maintenance_runner
from autoscaler.errors import UserError

AT_THE_HOOK = TrainReport(
    departed_at="2026-03-01T00:00:00.000Z",
    step="hook",
    since="2026-03-01T00:00:00.000Z",
    cluster="a",
    ahead=["a"],
    visited=[],
    skipped={},
    waiting_for=None,
    halted=None,
    attended=True,
)
SLOW_TO_STOP = """
import pathlib, signal, sys, time
def stop(*_):
    time.sleep(0.2)
    pathlib.Path(sys.argv[1], "saved").touch()
    sys.exit(1)
signal.signal(signal.SIGTERM, stop)
pathlib.Path(sys.argv[1], "begun").touch()
time.sleep(20)
"""


class Service:
    """Once the hook has begun, it answers every heartbeat with `then`."""

    def __init__(self, folder, then):
        self._folder, self._then, self.saved_on_leaving = folder, then, None

    def call(self, endpoint, request):
        if endpoint is GET_TIMETABLE:
            return Timetable(windows=[], train=None, next_train=None)
        return HeartbeatReply(train=self.drive(request), lease=1, poll=0.02, hook_timeout=20)

    def drive(self, heartbeat):
        train = AT_THE_HOOK
        if heartbeat.leaving:
            self.saved_on_leaving = (self._folder / "saved").exists()
        elif (self._folder / "begun").exists():
            train = self._then()
        return train


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("then", "error"),
    [
        (interrupt, KeyboardInterrupt),
        (lambda: None, UserError),
        (lambda: AT_THE_HOOK.model_copy(update={"cluster": None}), UserError),
    ],
    ids=["signalled", "lost", "cancelled"],
)
def test_it_leaves_only_once_all_of_the_hook_has_stopped(tmp_path, monkeypatch, then, error):
    monkeypatch.setattr(maintenance_runner, "_GRACE_SECONDS", 1)  # an orphan may never be reaped
    hook = ["sh", "-c", '"$@"; true', "-", sys.executable, "-c", SLOW_TO_STOP, str(tmp_path)]
    service = Service(tmp_path, then)

    with pytest.raises(error):
        maintenance_runner.MaintenanceRunner(service, hook, lambda cluster: None).run(now=True)

    assert service.saved_on_leaving


def test_it_keeps_its_lease_while_the_checks_wind_up(tmp_path):
    heartbeats, verdicts = threading.Semaphore(0), []

    class Qualifying(Service):
        def drive(self, heartbeat):
            if heartbeat.model_fields_set == {"conductor"}:
                heartbeats.release()
                interrupt()
            return super().drive(heartbeat).model_copy(update={"step": "qualifying"})

    def qualify(cluster):
        verdicts.extend(heartbeats.acquire(timeout=5) for _ in range(3))

    with pytest.raises(KeyboardInterrupt):
        maintenance_runner.MaintenanceRunner(Qualifying(tmp_path, None), ["true"], qualify).run(
            now=True
        )

    assert verdicts == [True] * 3
