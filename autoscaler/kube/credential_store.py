"""Stores a donor's credential in a kubeconfig, and leaves the rest of that file unchanged."""

import io
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString as Quoted

from autoscaler.errors import UserError
from autoscaler.fleet.source import saved_text
from autoscaler.kube.credential import Credential

_KINDS = ("cluster", "user", "context")
_FILE_KEYS = {"certificate-authority", "client-certificate", "client-key", "tokenFile"}


class Kubeconfig:
    """A kubeconfig file that can be edited without losing its format or its comments."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path.expanduser()))  # so that a link stays one
        self._yaml = YAML(pure=True)
        self._yaml.preserve_quotes, self._yaml.width = True, 2**31
        try:
            text = saved_text(self.path.read_bytes()) if self.path.exists() else ""
            self._is_json = text.lstrip().startswith("{")
            loaded = json.loads(text) if self._is_json else self._yaml.load(text)
            self._config: Any = loaded or {"apiVersion": "v1", "kind": "Config"}
            for kind in _KINDS:
                self._entries(kind)
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}. Check --kubeconfig.") from None
        except (YAMLError, ValueError, TypeError, KeyError, AttributeError):  # these quote secrets
            raise UserError(f"{path} is not a kubeconfig. Fix it, or name another.") from None

    def _entries(self, kind: str) -> dict[str, dict[str, Any]]:
        return {str(e["name"]): dict(e[kind] or {}) for e in self._config.get(f"{kind}s") or ()}

    @property
    def contexts(self) -> set[str]:
        return set(self._entries("context"))

    def is_anothers(self, context: str) -> bool:
        """Whether the context exists, and was not written by an earlier `join`."""
        found = self._entries("context").get(context)
        return found is not None and found.get("user") != _entry_name(context)

    def refers_to_files(self) -> list[str]:
        entries = (item for kind in _KINDS for item in self._entries(kind).items())
        return [name for name, entry in entries if entry.keys() & _FILE_KEYS]

    def put(self, context: str, credential: Credential) -> None:
        own = _entry_name(context)
        for name, other in self._entries("context").items():
            if name != context and own in (other.get("cluster"), other.get("user")):
                raise UserError(
                    f"the context '{name}' of {self.path} uses the entry '{own}', which is about "
                    "to be replaced. Give that context entries of its own."
                )
        cluster = {"server": credential.server, "certificate-authority-data": credential.ca}
        self._set("cluster", own, cluster)
        self._set("user", own, {"token": credential.token})
        self._set("context", context, {"cluster": own, "user": own})

    def _set(self, kind: str, name: str, values: dict[str, str]) -> None:
        entry = {"name": Quoted(name), kind: {key: Quoted(text) for key, text in values.items()}}
        entries = self._config[f"{kind}s"] = self._config.get(f"{kind}s") or []
        places = [index for index, old in enumerate(entries) if str(old["name"]) == name]
        for index in places:
            entries[index] = entry
        if not places:
            entries.append(entry)

    def text(self) -> str:
        if self._is_json:
            return json.dumps(self._config, indent=2) + "\n"
        self._yaml.dump(self._config, stream := io.StringIO())
        return stream.getvalue()


def _entry_name(context: str) -> str:
    return f"donated-{context}"


def kubeconfig_for(context: str, paths: str | None) -> Kubeconfig:
    """Returns the listed kubeconfig file that has the context, or else the first one."""
    listed = paths or os.environ.get("KUBECONFIG") or ""
    names = [name for name in listed.split(os.pathsep) if name] or ["~/.kube/config"]
    files = [Kubeconfig(Path(name)) for name in names]
    return next((file for file in files if context in file.contexts), files[0])


def store_credential(path: Path, context: str, credential: Credential) -> Kubeconfig:
    with _locked(path):
        config = Kubeconfig(path)  # afresh, since another `join` may have come between
        config.put(context, credential)
        write_privately(path, config.text())
    return config


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Locks the kubeconfig with a `.lock` file, as kubectl does."""
    lock = path.with_name(f"{path.name}.lock")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.touch(0o600, exist_ok=False)
    except OSError as error:
        if lock.exists():
            raise UserError(f"{path} is being changed. If it is not, delete {lock}.") from None
        raise _unwritable(path, error) from None
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def write_privately(path: Path, text: str) -> None:
    """Writes a file atomically, with mode 0600."""
    try:
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with os.fdopen(descriptor, "w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(descriptor)
                if path.exists() and (owner := path.stat().st_uid) != os.geteuid():
                    os.fchown(descriptor, owner, -1)  # or the service could no longer read it
            Path(draft).replace(path)
        finally:
            with suppress(FileNotFoundError):
                Path(draft).unlink()
    except OSError as error:
        raise _unwritable(path, error) from None


def _unwritable(path: Path, error: OSError) -> UserError:
    return UserError(
        f"cannot write {path}: {error.strerror}. Run this as its owner, or name another."
    )
