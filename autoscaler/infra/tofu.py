"""Run OpenTofu. All that has to be known about python-terraform is in this file.

The library spells the command lines. Its own runner is not used, because it has no deadline,
cannot be given an environment or be stopped, logs variables and whole outputs, and leaves
variables files in the shared temporary folder. Its `apply` and `destroy` also send flags that
prompt or no longer exist.
"""

import json
import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from python_terraform import IsFlagged, Terraform

from autoscaler.errors import UserError

Json = dict[str, Any]

MIN_VERSION = (1, 11)
GRACE_SECONDS = 300.0
"""How long tofu has, past a deadline, to save its state and release its lock."""

_PLAN_HAS_CHANGES = 2
# Variables that tofu does not inherit. Ours are secret, KUBE_* would override how each cluster is
# reached, and TF_LOG prints secrets. The rest would change which state is used, or what a command
# does.
_WITHHELD = (
    *("AUTOSCALER_", "KUBE_", "TF_LOG", "TF_CLI_ARGS", "TF_VAR_"),
    *("TF_WORKSPACE", "TF_DATA_DIR", "TF_ENCRYPTION"),
)


class LayerError(Exception):
    """Raised when one layer fails. Other layers can continue."""


class StoppedError(LayerError):
    """Raised when the user or a signal interrupts a run."""

    def __init__(self, message: str = "") -> None:
        super().__init__(message or "the run was interrupted")


class _CommandBuilder(Terraform):  # type: ignore[misc]
    def read_state_file(self, file_path: str | None = None) -> None:
        """Do nothing.

        The constructor would parse any state in the current folder, and crash on a bad one.
        """


class Tofu:
    """Runs OpenTofu's commands with a deadline and with secrets redacted. It is thread-safe."""

    def __init__(self, deadline: float, environment: Mapping[str, str]) -> None:
        if (path := shutil.which("tofu")) is None:
            raise UserError("there is no 'tofu' on PATH. Install OpenTofu 1.11 or later.")
        self._builder = _CommandBuilder(terraform_bin_path=str(Path(path).absolute()))
        self._deadline = deadline
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(_WITHHELD)}
        self._environment = {**inherited, "TF_IN_AUTOMATION": "1", "TF_INPUT": "0", **environment}
        self._secrets: frozenset[str] = frozenset()
        self._running: set[subprocess.Popen[str]] = set()
        self._lock = threading.RLock()  # `interrupt` is called from a signal handler
        self.interrupted = False

    def conceal(self, secrets: Iterable[str]) -> None:
        """Redact these secrets from output, since a provider's error can quote what a plan
        hides."""
        with self._lock:
            self._secrets |= set(secrets)

    def interrupt(self) -> None:
        """Interrupt every running tofu.

        Each finishes its current work, unless interrupted again.
        """
        with self._lock:
            self.interrupted = True
            for process in self._running:
                process.send_signal(signal.SIGINT)

    def check_version(self, folder: Path) -> None:
        version = self._json(folder, "version", json=IsFlagged).get("terraform_version", "0")
        if tuple(map(int, version.split(".")[:2])) < MIN_VERSION:
            raise UserError(f"OpenTofu {version} is too old. Install 1.11 or later.")

    def interface(self, folder: Path, module: Path) -> Json:
        """A module's variables, outputs and providers."""
        return self._json(folder, "show", json=IsFlagged, module=module)

    def init(self, folder: Path) -> None:
        flags = {"reconfigure": IsFlagged, "no_color": IsFlagged}
        try:
            self._run(folder, "init", **flags)
        except LayerError as error:
            if "-upgrade" not in str(error):
                raise
            # A newer module asks for newer providers than the lock file pins.
            self._run(folder, "init", upgrade=IsFlagged, **flags)

    def pull(self, folder: Path) -> Json:
        """Return the decrypted state, which is empty if there is none."""
        return self._json(folder, "state pull", no_color=IsFlagged)

    def push(self, folder: Path, state: Json) -> None:
        self._run(folder, "state push", "-", given=json.dumps(state), no_color=IsFlagged)

    def plan(self, folder: Path, variables: str, out: str, *, destroy: bool) -> str | None:
        """Save a plan and return its readable text, or None if nothing would change."""
        code, text = self._run(
            folder,
            "plan",
            allowed=(0, _PLAN_HAS_CHANGES),
            destroy=IsFlagged if destroy else None,
            var_file=variables,
            out=out,
            detailed_exitcode=IsFlagged,
            concise=IsFlagged,
            no_color=IsFlagged,
        )
        return self._redacted(text).strip() if code else None

    def saved_plan(self, folder: Path, plan: str) -> Json:
        """Return a saved plan as JSON, in which no secret is redacted."""
        return self._json(folder, "show", json=IsFlagged, plan=plan)

    def apply(self, folder: Path, plan: str, on_line: Callable[[str], None]) -> None:
        self._run(folder, "apply", plan, on_line=on_line, no_color=IsFlagged)

    def _json(self, folder: Path, command: str, **flags: Any) -> Json:
        text = self._run(folder, command, **flags)[1]
        try:
            # Warnings may come before the document, or after it.
            start = 0 if text.startswith("{") else text.index("\n{") + 1
            return dict(json.JSONDecoder().raw_decode(text, start)[0])
        except ValueError:
            if text.strip():
                raise LayerError(f"'tofu {command}' printed no JSON") from None
            return {}

    def _run(
        self,
        folder: Path,
        command: str,
        *arguments: str,
        allowed: tuple[int, ...] = (0,),
        given: str = "",
        on_line: Callable[[str], None] | None = None,
        **flags: Any,
    ) -> tuple[int, str]:
        words = self._builder.generate_cmd_string(command, *arguments, **flags)
        lines = []
        with self._started(words, folder) as process, ThreadPoolExecutor(3) as helpers:
            assert process.stdin
            assert process.stdout
            assert process.stderr
            overdue = helpers.submit(self._watch, process)
            errors = helpers.submit(process.stderr.read)
            helpers.submit(_feed, process.stdin, given)
            for line in process.stdout:
                lines.append(line)
                if on_line:
                    with suppress(OSError):  # a closed terminal must not end an apply
                        on_line(self._redacted(line.rstrip()))
        if process.returncode in allowed:
            return process.returncode, "".join(lines)
        message = self._redacted(errors.result()).strip()
        if overdue.result():
            raise LayerError(
                f"'tofu {command}' was stopped after {self._deadline:g} s. "
                "Run the command again, or raise --timeout."
            )
        if self.interrupted:
            raise StoppedError
        raise LayerError(message or f"'tofu {command}' exited with {process.returncode}")

    @contextmanager
    def _started(self, words: list[str], folder: Path) -> Iterator["subprocess.Popen[str]"]:
        with self._lock:
            if self.interrupted:
                raise StoppedError
            process = subprocess.Popen(
                words,
                cwd=folder,
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                umask=0o077,
                # Otherwise Ctrl-C would reach it twice, from the terminal and from us, and abort
                # it.
                start_new_session=True,
            )
            self._running.add(process)
        try:
            with process:
                yield process
        finally:
            with self._lock:
                self._running.discard(process)

    def _watch(self, process: "subprocess.Popen[str]") -> bool:
        """Wait for the process, stop it at the deadline, and return whether it ran out of time."""
        try:
            process.wait(self._deadline)
            return False
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)
            return True
        finally:
            # Also kill any provider that it left behind, which would hold the pipes open.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

    def _redacted(self, text: str) -> str:
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "(sensitive value)")
        return text


def _feed(pipe: IO[str], text: str) -> None:
    with suppress(BrokenPipeError), pipe:
        pipe.write(text)
