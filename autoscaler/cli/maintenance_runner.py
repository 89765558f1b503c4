"""The loop of `autoscaler maintenance run`, which runs the operator's hook for each cluster."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from autoscaler.api.maintenance import (
    DRIVE_TRAIN,
    GET_TIMETABLE,
    FinishedStep,
    Heartbeat,
    HeartbeatReply,
    Horizon,
    TrainReport,
)
from autoscaler.cli.output import say
from autoscaler.client import AdminClient, ServiceUnavailableError
from autoscaler.errors import UserError

_GRACE_SECONDS = 300  # as long as OpenTofu may need to save its state


class MaintenanceRunner:
    """Takes each cluster of a train through the hook and a qualification.

    `qualify` returns why a cluster failed, or None.
    """

    def __init__(
        self, client: AdminClient, hook: Sequence[str], qualify: Callable[[str], str | None]
    ) -> None:
        self._client, self._hook, self._qualify = client, hook, qualify
        self._name = f"{socket.gethostname()[:60]}/{os.getpid()}/{secrets.token_hex(2)}"
        self._latest = HeartbeatReply(train=None, hook_timeout=0, lease=0, poll=1)
        self._last_line = ""

    def run(self, *, now: bool) -> TrainReport | None:
        """Returns the train as it ended or halted, or None if there was nothing to do."""
        before = self._client.call(GET_TIMETABLE, Horizon()).train
        train = self._drive(Heartbeat(conductor=self._name, depart=True, now=now))
        if train is None or (train == before and train.step == "arrived"):
            return None
        try:
            while not train.halted and train.step != "arrived":
                self._show_progress(train)
                train = self._advance(train)
        except BaseException:
            with suppress(UserError):
                self._client.call(DRIVE_TRAIN, Heartbeat(conductor=self._name, leaving=True))
            raise
        return train

    def _advance(self, train: TrainReport) -> TrainReport:
        cluster, step = train.cluster, train.step
        if cluster and step in ("hook", "qualifying"):
            failure = self._run_hook(cluster) if step == "hook" else self._run_checks(cluster)
            done = FinishedStep(cluster=cluster, step=step, failure=failure and failure[:1000])
            after = self._drive(Heartbeat(conductor=self._name, done=done))
        else:
            time.sleep(self._latest.poll)
            after = self._drive(Heartbeat(conductor=self._name))
        if after is None:
            raise UserError("the service has lost the train's record. Run this again with --now.")
        return after

    def _run_hook(self, cluster: str) -> str | None:
        command = [word.replace("{cluster}", cluster) for word in self._hook]
        deadline = time.monotonic() + self._latest.hook_timeout
        try:
            # In a group of its own, so that all that it starts can be stopped with it.
            process = subprocess.Popen(
                command,
                env=os.environ | {"AUTOSCALER_CLUSTER": cluster},
                stdin=subprocess.DEVNULL,
                stdout=sys.stderr,
                process_group=0,
            )
        except OSError as error:
            return f"its hook could not be started: {error.strerror}"
        try:
            while time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    code = process.wait(self._latest.poll)
                    return f"its hook exited with {code}" if code else None
                if not self._keep_lease():
                    raise UserError(
                        f"the train was cancelled or lost, so {cluster} takes jobs again and its "
                        "hook was stopped. Cordon it if the hook has left it unfit."
                    )
            return f"its hook ran for over {self._latest.hook_timeout:g} s, and was stopped"
        finally:
            if process.returncode is None:
                self._stop(process)

    def _stop(self, process: "subprocess.Popen[bytes]") -> None:
        """Stop the hook, and hold the cluster until every process that it started has ended."""
        give_up_at = time.monotonic() + _GRACE_SECONDS
        _signal(process, signal.SIGTERM)
        while _signal(process, 0) and time.monotonic() < give_up_at:
            self._wait_holding_lease(f"Waiting up to {_GRACE_SECONDS} s for the hook to stop.")
        _signal(process, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)

    def _run_checks(self, cluster: str) -> str | None:
        with ThreadPoolExecutor(1) as threads:
            verdict = threads.submit(self._qualify, cluster)
            try:
                while not wait([verdict], self._latest.poll).done:
                    self._keep_lease()
            finally:
                while not verdict.done():
                    self._wait_holding_lease(
                        "Waiting for the checks to end and to remove their probes."
                    )
        try:
            return verdict.result()
        except UserError as error:
            return f"it could not be qualified: {error}"

    def _wait_holding_lease(self, why: str) -> None:
        """Neither a second signal nor a closed terminal may let the cluster go early."""
        with suppress(KeyboardInterrupt, UserError, OSError):
            time.sleep(self._latest.poll)
            self._keep_lease()
            self._say_once(why)

    def _keep_lease(self) -> bool:
        """Whether the cluster is still held, as it is through an outage of the service."""
        try:
            train = self._client.call(DRIVE_TRAIN, Heartbeat(conductor=self._name)).train
        except ServiceUnavailableError:
            return True
        return bool(train and train.cluster)

    def _drive(self, heartbeat: Heartbeat) -> TrainReport | None:
        """Send a heartbeat, and wait up to two leases for a service that is restarting."""
        give_up_at = time.monotonic() + 2 * self._latest.lease
        while True:
            try:
                self._latest = self._client.call(DRIVE_TRAIN, heartbeat)
            except ServiceUnavailableError:
                if time.monotonic() >= give_up_at:
                    raise
                self._say_once("Waiting: the service does not answer.")
                time.sleep(self._latest.poll)
            else:
                return self._latest.train

    def _show_progress(self, train: TrainReport) -> None:
        done = len(train.visited)
        what = " ".join(filter(None, (train.cluster and f"{train.cluster}:", train.step)))
        why = f" ({train.waiting_for})" if train.waiting_for else ""
        self._say_once(f"[{done}/{done + len(train.ahead)}] {what}{why}")

    def _say_once(self, words: str) -> None:
        if words != self._last_line:
            say(words, stderr=True)
        self._last_line = words


def _signal(process: "subprocess.Popen[bytes]", how: int) -> bool:
    """Whether any of its group was left to get it. 0 only asks."""
    process.poll()  # one that has ended counts until it is reaped
    try:
        os.killpg(process.pid, how)
    except (ProcessLookupError, PermissionError):
        return False
    return True
