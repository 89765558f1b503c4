"""The work folder of `infra`, which is private, ignored by Git, and used by one run at a time."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from autoscaler.errors import UserError
from autoscaler.fleet.schema.infra import State

SCRATCH = "scratch."
"""The prefix of every file, other than a state, that may hold a secret. None outlives a run."""

_LOCK = "run.lock"


@dataclass(frozen=True)
class Workspace:
    """An open work folder, with its provider cache and its record of the last state settings."""

    path: Path

    def environment(self) -> dict[str, str]:
        """The variables that make all layers share one provider cache, unless the user has one."""
        if os.environ.get("TF_PLUGIN_CACHE_DIR"):
            return {}
        (cache := self.path / "providers").mkdir(exist_ok=True)
        # Without the second variable, a layer that has no lock file yet downloads its providers
        # again.
        return {
            "TF_PLUGIN_CACHE_DIR": str(cache),
            "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE": "1",
        }

    def last_state(self) -> State | None:
        """The `infra.state` with which this work folder last saw any states, or None."""
        try:
            return State.model_validate_json(self._record.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            raise UserError(
                f"{self._record} is damaged. If infra.state has not changed, delete it."
            ) from None

    def remember(self, state: State | None) -> None:
        if state is None:
            self._record.unlink(missing_ok=True)
            return
        draft = self.path / f"{SCRATCH}record"
        draft.write_text(state.model_dump_json(indent=2), encoding="utf-8")
        draft.replace(self._record)

    def sweep(self) -> None:
        for depth in ("", "*/", "clusters/*/*/"):
            for path in self.path.glob(f"{depth}{SCRATCH}*"):
                path.unlink()

    @property
    def _record(self) -> Path:
        return self.path / "state-settings.json"


@contextmanager
def open_workspace(path: Path) -> Iterator[Workspace]:
    with ExitStack() as stack:
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not (path / _LOCK).exists() and any(path.iterdir()):
                raise UserError(f"{path} holds other files. Give --dir a new or empty folder.")
            lock = stack.enter_context((path / _LOCK).open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.chmod(0o700)
            (path / ".gitignore").write_text("*\n")
        except BlockingIOError:
            raise UserError(f"another run is using {path}. Wait for it to end.") from None
        except OSError as error:
            raise UserError(f"cannot work in {path}: {error.strerror}. Change --dir.") from None
        workspace = Workspace(path.resolve())
        workspace.sweep()  # after a run that was killed
        stack.callback(workspace.sweep)
        yield workspace


@contextmanager
def private_file(path: Path, text: str) -> Iterator[Path]:
    try:
        path.touch(0o600)
        path.write_text(text, encoding="utf-8")
        yield path
    finally:
        path.unlink(missing_ok=True)
