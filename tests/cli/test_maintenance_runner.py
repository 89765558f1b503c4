"""How a hook, or a qualification, is stopped."""

import sys
import threading

import pytest

from autoscaler.cli import maintenance_runner
from autoscaler.errors import UserError

AT_THE_HOOK = {"cluster": "a", "step": "hook", "halted": None, "visited": [], "ahead": ["a"]}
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

    def maintenance(self):
        return {"train": None}

    def maintain(self, action, said):
        train = AT_THE_HOOK | {"waiting_for": None}
        if said.get("leaving"):
            self.saved_on_leaving = (self._folder / "saved").exists()
        elif (self._folder / "begun").exists():
            train = self._then()
        return {"train": train, "lease": 1, "poll": 0.02, "hook_timeout": 20}


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("then", "error"),
    [
        (interrupt, KeyboardInterrupt),
        (lambda: None, UserError),
        (lambda: {"cluster": None}, UserError),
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
        def maintain(self, action, said):
            if said.keys() == {"conductor"}:
                heartbeats.release()
                interrupt()
            reply = super().maintain(action, said)
            return reply | {"train": reply["train"] | {"step": "qualifying"}}

    def qualify(cluster):
        verdicts.extend(heartbeats.acquire(timeout=5) for _ in range(3))

    with pytest.raises(KeyboardInterrupt):
        maintenance_runner.MaintenanceRunner(Qualifying(tmp_path, None), ["true"], qualify).run(
            now=True
        )

    assert verdicts == [True] * 3
