"""Resolves a job's references to local actions and scripts into the repository's files."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from autoscaler.portability.expressions import EXPRESSION
from autoscaler.portability.repository import ACTION_FILES, Checkout
from autoscaler.portability.scripts import SUFFIXES, ScriptCall

_SHEBANG = re.compile(rb"#!.{0,80}\b(?:ba|z|da)?sh\b")
_MAX_PATH = 500


def find_action(repository: Checkout, uses: str) -> str | None:
    files = (f"{folder}/{name}" for folder in _shortened(uses, 2) for name in ACTION_FILES)
    return _first(repository, files)


def find_script(repository: Checkout, call: ScriptCall, folders: Sequence[str]) -> str | None:
    """Finds a called shell script. `folders` are the possible working directories,
    likeliest first.
    """
    path, changes = _fixed_end(call.path), (*filter(None, map(_fixed_end, call.folders)), "")
    starts = list(dict.fromkeys(posixpath.join(f, to) for to in changes for f in folders))
    if "workspace" in call.path.lower():
        starts.insert(0, "")
    tails = _shortened(path, 2) if path else ()
    file = _first(repository, (posixpath.join(start, tail) for tail in tails for start in starts))
    if file is None or file.endswith(SUFFIXES):
        return file
    content = repository.content(file)
    return file if isinstance(content, bytes) and _SHEBANG.match(content) else None


def is_expected(call: ScriptCall) -> bool:
    """Whether a missing script is worth reporting. The machine's own scripts never are."""
    elsewhere = re.match(r"[/~]|\$\{?HOME|\w:|https?:", call.path)
    return call.path.endswith(SUFFIXES) and not elsewhere


def folder_of(working_directory: object) -> str:
    return _fixed_end(working_directory) if isinstance(working_directory, str) else ""


def _fixed_end(path: str) -> str:
    """Returns the end of a path, after the last part that holds a variable."""
    parts = EXPRESSION.sub("$", path[:_MAX_PATH]).replace("\\", "/").split("/")
    variable = [n for n, part in enumerate(parts) if "$" in part]
    return "/".join(parts[variable[-1] + 1 :] if variable else parts)


def _shortened(path: str, min_parts: int) -> Iterator[str]:
    """Yields the path, then without its leading folders, as a job may check out into a
    subfolder.
    """
    parts = posixpath.normpath(path[:_MAX_PATH]).split("/")
    yield "/".join(parts)
    for start in range(1, len(parts) - min_parts + 1):
        yield "/".join(parts[start:])


def _first(repository: Checkout, files: Iterator[str]) -> str | None:
    return next(filter(repository.has, map(posixpath.normpath, files)), None)
