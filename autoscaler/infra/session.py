"""Sets up an `infra` command: opens the work folder, and makes signals stop OpenTofu cleanly."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from autoscaler.fleet import Fleet
from autoscaler.infra.backends import PASSPHRASE, check_passphrase
from autoscaler.infra.stack_set import StackSet
from autoscaler.infra.tofu import Tofu
from autoscaler.infra.workspace import open_workspace

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def open_stack_set(
    fleet: Fleet,
    folder: Path,
    passphrase: str | None,
    deadline: float,
    on_signal: Callable[[], None],
) -> Iterator[StackSet]:
    check_passphrase(fleet.infra.state, passphrase)
    with open_workspace(folder) as workspace:
        if last := workspace.last_state():
            check_passphrase(last, passphrase)
        secret = {f"TF_VAR_{PASSPHRASE}": passphrase} if passphrase else {}
        tofu = Tofu(deadline, workspace.environment() | secret)
        tofu.conceal(secret.values())

        def stop(number: int, frame: object) -> None:
            # Only Ctrl-C may interrupt a second time.
            if number == signal.SIGINT or not tofu.interrupted:
                tofu.interrupt()
            on_signal()

        handled = [number for number in _SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
        handlers = {number: signal.signal(number, stop) for number in handled}
        try:
            tofu.check_version(workspace.path)
            yield StackSet(fleet, tofu, workspace)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
