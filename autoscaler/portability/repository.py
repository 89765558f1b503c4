"""Finds and reads a checkout's files. It may be an untrusted pull request, so links out are
refused.
"""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from autoscaler.errors import UserError
from autoscaler.portability.document import Document

MAX_FILE_BYTES = 1024**2
YAML_SUFFIXES = (".yml", ".yaml")
ACTION_FILES = ("action.yml", "action.yaml")

_SKIPPED = re.compile(r"node_modules|\.(?!github$).*")


class Checkout:
    """One repository on disk, with a cache of the files that have been read from it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.documents: dict[str, Document] = {}

    def has(self, file: str) -> bool:
        """Whether the file exists. A broken or escaping link counts, so that reading it reports
        that.
        """
        if posixpath.isabs(file) or file.split("/")[0] == "..":
            return False
        return os.path.lexists(self.root / file) and not os.path.isdir(self.root / file)  # noqa: PTH112

    def read(self, file: str) -> Document:
        if file not in self.documents:
            content = self.content(file)
            self.documents[file] = Document(file, content if isinstance(content, bytes) else b"")
            if isinstance(content, str):
                self.documents[file].reject(1, content, "Put a readable text file in its place.")
        return self.documents[file]

    def content(self, file: str) -> bytes | str:
        """Returns the file's bytes, or a string that says why it cannot be read."""
        path = Path(os.path.realpath(self.root / file))
        if not path.is_relative_to(self.root):
            return "it is a link that leads out of the repository"
        try:
            if not path.is_file():  # a pipe would never end
                return "it is not a regular file"
            with path.open("rb") as stream:
                content = stream.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            return f"it cannot be read: {error.strerror}"
        return content if len(content) <= MAX_FILE_BYTES else "it is over 1 MiB"


def gather(paths: Sequence[Path]) -> dict[Path, dict[str, bool]]:
    """Returns the files by repository root, each with whether it must be a workflow or
    an action.
    """
    gathered: dict[Path, dict[str, bool]] = {}
    for given in paths:
        if not os.path.lexists(given):
            raise UserError(f"{given} does not exist. Name a repository, a folder or a workflow.")
        path = _absolute(given)
        found = dict(_search(path)) if os.path.isdir(path) else {path: True}  # noqa: PTH112
        if not found:
            raise UserError(f"{given} holds no workflow or action. Name a repository's root.")
        for file, required in found.items():
            root = _root(file.parent) or (path if file != path else path.parent)
            files = gathered.setdefault(root, {})
            name = file.relative_to(root).as_posix()
            files[name] = required or files.get(name, False)
    return gathered


def _absolute(path: Path) -> Path:
    """Makes a path absolute without following a file's own link, which reading must check."""
    if os.path.isdir(path):  # noqa: PTH112
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent)) / path.name


def _root(folder: Path) -> Path | None:
    marks = (".github", ".git")
    folders = (folder, *folder.parents)
    return next((f for f in folders if any(os.path.lexists(f / mark) for mark in marks)), None)


def _search(top: Path) -> Iterator[tuple[Path, bool]]:
    loose = top.name != ".github" and not os.path.lexists(top / ".github")
    for folder, inner, names in os.walk(top):
        inner[:] = sorted(name for name in inner if not _SKIPPED.fullmatch(name))
        here = Path(folder)
        of_workflows = here.parts[-2:] == (".github", "workflows")
        for name in sorted(names):
            if name in ACTION_FILES:
                yield here / name, ".github" in here.parts
            elif name.endswith(YAML_SUFFIXES) and (of_workflows or (loose and here == top)):
                yield here / name, of_workflows
