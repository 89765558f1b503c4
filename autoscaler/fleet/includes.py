"""Reads a fleet file and the files that it includes, and combines them into one tree."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from autoscaler.errors import UserError, nearest
from autoscaler.fleet.problems import FleetError, Problem
from autoscaler.fleet.source import ValueLimit, parse
from autoscaler.fleet.tree import Map, Origin, as_map, as_seq, problem_at

MAX_FILE_BYTES = 4 * 1024**2
MAX_TOTAL_BYTES = 16 * 1024**2
MAX_FILES = 1000
MAX_INCLUDE_DEPTH = 20

_OTHER_SUFFIX = {"yaml": ".yml", "yml": ".yaml"}
_SECTIONS = ("accounts", "clusters", "pools")


def read_source(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        fix = "Check the path, or start a fleet file with 'autoscaler init'."
        raise UserError(f"cannot read {path}: {error.strerror}. {fix}") from None
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{path} is over 4 MiB, too large for a fleet file. Check the path.")
    return content


@dataclass
class Inputs:
    """The files and globs that a fleet was read from, kept so that a change can be detected."""

    contents: dict[Path, bytes | str] = field(default_factory=dict)
    """Each file's bytes, or the error message if it could not be read."""
    matches: dict[tuple[Path, str], list[Path]] = field(default_factory=dict)

    def read(self, path: Path) -> bytes | str:
        try:
            self.contents[path] = read_source(path)
        except UserError as error:
            self.contents[path] = str(error)
        return self.contents[path]

    def glob(self, folder: Path, pattern: str) -> list[Path]:
        """List matching files, except hidden ones such as editors' copies and ConfigMap
        internals."""
        self.matches[folder, pattern] = sorted(
            path
            for path in folder.glob(pattern)
            if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts)
        )
        return self.matches[folder, pattern]

    def afresh(self) -> "Inputs":
        now = Inputs()
        for path in self.contents:
            now.read(path)
        for folder, pattern in self.matches:
            now.glob(folder, pattern)
        return now


class IncludeResolver:
    """Follows a fleet file's `include` lists, and collects the problems that it finds."""

    def __init__(self, inputs: Inputs) -> None:
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.complete = True
        """False if a file could not be read, so that what it defines seems to be missing."""
        self._inputs = inputs
        self._seen: set[Path] = set()
        self._value_limit, self._bytes = ValueLimit(), 0

    def gather(self, content: bytes, path: Path) -> Map:
        """Return the main file's data, with the entries of every included file added."""
        self._seen.add(path)
        if (data := self._parse(content, path)) is None:
            top = Origin(str(path), 1, ())
            self._fail(top, "the file holds no fleet", "Start one with 'autoscaler init'.")
            return Map()
        fleet = data.without("include")
        self._include(data, path.parent, fleet)
        return fleet

    def _parse(self, content: bytes, path: Path) -> Map | None:
        self._bytes += len(content)
        try:
            data, duplicates = parse(content, str(path), self._value_limit)
        except FleetError as error:
            self.problems += error.problems
            self.complete = False
            return Map()
        self.problems += duplicates
        # Top-level `x-` keys are a place for anchors, as in Compose files.
        return data.where(lambda key: not key.startswith("x-")) if isinstance(data, Map) else None

    def _include(self, data: Map, folder: Path, fleet: Map, depth: int = 0) -> None:
        if data.get("include") and depth >= MAX_INCLUDE_DEPTH:
            message = f"includes are nested over {MAX_INCLUDE_DEPTH} deep"
            return self._fail(data.origins["include"], message, "Name them in the main file.")
        if isinstance(data.get("include"), Map):
            self._fail(data.origins["include"], "expected a list", "Write [a.yaml, teams/*.yaml].")
        for pattern, origin in as_seq(data, "include").entries():
            for path in self._expand(pattern, origin, folder):
                if path in self._seen or self._value_limit.left < 0:
                    continue
                if len(self._seen) >= MAX_FILES:
                    return self._fail(origin, f"over {MAX_FILES} files", "Narrow the pattern.")
                self._seen.add(path)
                if isinstance(content := self._inputs.read(path), str):
                    self._fail(origin, content.partition(". Check")[0], "Check the path.")
                elif self._bytes + len(content) > MAX_TOTAL_BYTES:
                    return self._fail(origin, "the files are over 16 MiB", "Narrow the pattern.")
                elif (part := self._parse(content, path)) is None:
                    fix = "Restore its accounts, clusters or pools, or delete it."
                    self._fail(Origin(str(path), 1, ()), "the file holds no part of a fleet", fix)
                else:
                    self._add(part, fleet)
                    self._include(part, path.parent, fleet, depth + 1)
        return None

    def _expand(self, pattern: object, origin: Origin, folder: Path) -> list[Path]:
        parts = PurePath(pattern.replace("\\", "/")).parts if isinstance(pattern, str) else ()
        if not parts or parts[0] == "/" or ".." in parts or "\0" in "".join(parts):
            fix = "Name a file in this file's folder, or below it."
            self._fail(origin, f"cannot include {pattern!r}", fix)
            return []
        if not set("*?[") & set("".join(parts)):
            return [folder.joinpath(*parts)]
        pattern = "/".join(parts)
        other_spelling = re.sub(r"\.(ya?ml)$", lambda m: _OTHER_SUFFIX[m[1]], pattern)
        try:
            found, siblings = (self._inputs.glob(folder, p) for p in (pattern, other_spelling))
        except ValueError:
            self._fail(origin, f"{pattern!r} is not a glob", "Write one such as teams/**/*.yaml.")
            return []
        missed = [path.name for path in siblings if path not in found]
        if missed or not found:
            message = f"{pattern} leaves out {', '.join(missed)}" if missed else "it fits no file"
            warning = problem_at(origin, message, "Check the pattern and the files' names.")
            self.warnings.append(replace(warning, severity="warning"))
        return found

    def _add(self, part: Map, fleet: Map) -> None:
        for key, entries in part.without("include", "version").items():
            origin = part.origins[key]
            if key not in _SECTIONS:
                match = nearest(key, _SECTIONS)
                fix = f"Did you mean '{match}'?" if match else "Move it to the main file."
                self._fail(origin, "an included file holds only accounts, clusters and pools", fix)
            elif not isinstance(entries, Map | None):
                self._fail(origin, "expected a mapping", "Write 'name:' lines, indented under it.")
            elif entries:
                if fleet.get(key) is None:
                    fleet.put(key, Map(), origin)
                self._add_entries(entries, as_map(fleet[key]))

    def _add_entries(self, entries: Map, section: Map) -> None:
        for name, entry in entries.items():
            if first := section.origins.get(name):
                message = f"already defined at {first.file}:{first.line}"
                fix = "Rename it; 'extends' can build on the other."
                self.problems.append(problem_at(entries.origins[name], message, fix))
            else:
                section.put(name, entry, entries.origins[name])

    def _fail(self, origin: Origin, message: str, fix: str) -> None:
        self.problems.append(problem_at(origin, message, fix))
        self.complete = False
