"""Writes generated files into a folder that may hold other files too.

The folder keeps a list of the files that were written there. No file that is not on that list is
ever replaced or removed.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from autoscaler.csvio.writing import replacing
from autoscaler.errors import UserError


class Seed(NamedTuple):
    """A file that is written once, and from then on edited by another program."""

    text: str
    still_fits: Callable[[str], bool]
    """Whether the file's current text may stay. If not, the file is written again."""


Files = Mapping[str, str | Seed]
"""The files to write, by path within the folder."""


@dataclass(frozen=True)
class Drift:
    """The paths at which a folder differs from what it should hold."""

    missing: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    obsolete: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.missing or self.changed or self.obsolete)


class Folder:
    """An output folder in which a command creates, updates and removes only its own files."""

    def __init__(self, root: Path, command: str) -> None:
        self._root, self._list = root, f".{command}-files"
        self._head = f"# Written by 'autoscaler {command}', which touches no other file here.\n"

    def drift(self, files: Files) -> Drift:
        drift = Drift()
        for path, wanted in {**files, self._list: self._listing(files)}.items():
            if (held := self._read(path)) is None:
                drift.missing.append(path)
            elif not (wanted.still_fits(held) if isinstance(wanted, Seed) else held == wanted):
                drift.changed.append(path)
        gone = sorted(self._listed() - files.keys())
        drift.obsolete.extend(path for path in gone if self._read(path) is not None)
        return drift

    def write(self, files: Files) -> Drift:
        """Bring the folder up to date, and return what was changed."""
        drift, listed = self.drift(files), self._listed()
        if foreign := [path for path in drift.changed if path not in {*listed, self._list}]:
            raise UserError(
                f"{self._root / foreign[0]} was not written by this command, and is left as it is. "
                "Move it away, or choose another folder."
            )
        if not drift:
            return drift
        # List the files before writing them, so that an interrupted run leaves none unlisted.
        self._write(self._list, self._listing(dict.fromkeys({*listed, *files}, "")))
        for path in (*drift.missing, *drift.changed):
            if (wanted := files.get(path)) is not None:
                self._write(path, wanted.text if isinstance(wanted, Seed) else wanted)
        for path in drift.obsolete:
            self._remove(path)
        self._write(self._list, self._listing(files))
        return drift

    def _listing(self, files: Files) -> str:
        return self._head + "".join(f"{path}\n" for path in sorted(files))

    def _listed(self) -> set[str]:
        lines = map(str.strip, (self._read(self._list) or "").splitlines())
        return {line for line in lines if line and not line.startswith(("#", "<<<", "===", ">>>"))}

    def _locate(self, path: str) -> Path:
        """Resolve a path, and refuse one that leaves the folder.

        The list and any symbolic link may come from a pull request.
        """
        parts = PurePosixPath(path).parts
        place = self._root.resolve().joinpath(*parts)
        if path.startswith("/") or {"..", ".git"} & set(parts) or place.resolve() != place:
            raise UserError(
                f"{self._root / path} is a link, or lies outside {self._root}. "
                f"Remove the link, or its line in {self._root / self._list}."
            )
        return place

    def _read(self, path: str) -> str | None:
        """Read a file with normalised line endings, since Git on Windows changes them."""
        try:
            return self._locate(path).read_text(encoding="utf-8-sig", errors="replace")
        except FileNotFoundError:
            return None
        except (OSError, ValueError, RuntimeError) as error:
            raise self._refusal("read", path, error) from None

    def _write(self, path: str, text: str) -> None:
        place = self._locate(path)
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise self._refusal("write", path, error) from None
        with replacing(place) as file:
            file.write(text)

    def _remove(self, path: str) -> None:
        place = self._locate(path)
        try:
            place.unlink()
        except OSError as error:
            raise self._refusal("remove", path, error) from None
        # Stops at the first parent that is not empty, at the latest the root.
        with suppress(OSError):
            for parent in place.parents:
                parent.rmdir()

    def _refusal(self, verb: str, path: str, error: Exception) -> UserError:
        cause = getattr(error, "strerror", error)
        return UserError(f"cannot {verb} {self._root / path}: {cause}. Choose another folder.")
