"""Runs OpenTofu on one root module in the work folder, and reads and writes its state."""

import json
import re
import shutil
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoscaler.fleet.names import kubernetes_name
from autoscaler.infra.layers import Unit
from autoscaler.infra.root import MODULE_FOLDER, PUBLIC, SECRET
from autoscaler.infra.tofu import Json, LayerError, Tofu
from autoscaler.infra.workspace import SCRATCH, private_file

_PLAN, _VARIABLES = f"{SCRATCH}plan", f"{SCRATCH}tfvars.json"
_UNSAVED = "errored.tfstate"
_SECRET_KEY = re.compile(r"(token|password|private_key|client_key)$", re.IGNORECASE)
_MIN_SECRET = 8


def state_name(unit: Unit) -> str:
    """The path of a unit's state, both in the work folder and in a backend."""
    return f"clusters/{kubernetes_name(unit.cluster)}/{unit.layer}" if unit.cluster else "hub"


@dataclass(frozen=True, repr=False)
class TofuState:
    """The contents of an OpenTofu state. It is full of secrets, so it has no repr."""

    state: Json

    @property
    def exists(self) -> bool:
        return bool(self.state.get("resources") or self.state.get("outputs"))

    @property
    def outputs(self) -> Json | None:
        """The layer module's outputs, or None until it has been applied in full."""
        public, secret = self.output(PUBLIC), self.output(SECRET)
        return None if public is None or secret is None else public | secret

    def output(self, name: str) -> Any:
        return (self.state.get("outputs") or {}).get(name, {}).get("value")


class Stack:
    """One root module and its state, in a folder that is initialised on first use."""

    def __init__(self, tofu: Tofu, folder: Path, root: Json, module: Path | None = None) -> None:
        self._tofu, self.folder, self._root, self._module = tofu, folder, root, module
        self._lock, self._ready = threading.Lock(), False
        self._stored: TofuState | None = None

    def stored(self) -> TofuState:
        with self._lock:
            if self._stored is None:
                self._prepare()
                self._stored = TofuState(self._tofu.pull(self.folder))
                self._tofu.conceal(_secrets(self._stored.output(SECRET)))
            return self._stored

    def refresh(self) -> None:
        self._stored = None

    def plan(self, values: Json, *, destroy: bool = False) -> str | None:
        self.stored()
        self._tofu.conceal(_secrets(values))
        with private_file(self.folder / _VARIABLES, json.dumps(values, default=str)):
            return self._tofu.plan(self.folder, _VARIABLES, _PLAN, destroy=destroy)

    def saved_plan(self) -> Json:
        return self._tofu.saved_plan(self.folder, _PLAN)

    def apply(self, on_line: Callable[[str], None] = lambda line: None) -> None:
        """Apply the last saved plan. OpenTofu refuses it if the state has changed since."""
        self.refresh()
        self._tofu.apply(self.folder, _PLAN, on_line)

    def overwrite(self, state: Json) -> None:
        """Push a state with a higher serial, so that OpenTofu writes it even if it is unchanged."""
        there = self.stored().state
        serial = max(state["serial"], there.get("serial", 0)) + 1
        lineage = there.get("lineage") or state["lineage"]
        self.refresh()
        self._tofu.push(self.folder, state | {"serial": serial, "lineage": lineage})

    def drop_backups(self) -> None:
        for path in self.folder.glob("*.backup"):
            path.unlink()

    def _prepare(self) -> None:
        if (self.folder / _UNSAVED).exists():
            raise LayerError(
                f"an earlier run could not store its state, and left it in {self.folder}. There, "
                f"run 'tofu state push {_UNSAVED}', and then delete that file."
            )
        if self._ready:
            return
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / "main.tf.json").write_text(json.dumps(self._root, indent=2) + "\n")
            if self._module:
                _copy(self._module, self.folder / MODULE_FOLDER)
        except OSError as error:
            raise LayerError(f"cannot write {self.folder}: {error}") from None
        self._tofu.init(self.folder)
        self._ready = True


def _copy(module: Path, to: Path) -> None:
    """Copy a module as writable files.

    An installed package may be read-only, and the copy must be removable.
    """
    shutil.rmtree(to, ignore_errors=True)
    for path in module.rglob("*"):
        inner = path.relative_to(module)
        if path.is_file() and not inner.parts[0].startswith((".terraform", "tests")):
            (to / inner).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, to / inner)
            (to / inner).chmod(path.stat().st_mode | 0o600)


def _secrets(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _secrets(each, str(name))
    elif isinstance(value, str) and len(value) >= _MIN_SECRET and _SECRET_KEY.search(key):
        yield value
