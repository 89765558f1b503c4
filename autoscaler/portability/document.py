"""Parses a workflow, action or script, and maps parts of its values back to line numbers."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from autoscaler.fleet import FleetError, Problem
from autoscaler.fleet.source import ValueLimit, parse, saved_text
from autoscaler.fleet.tree import Map, Scalar, Seq, as_map
from autoscaler.portability.findings import LintFinding, Place, finding
from autoscaler.portability.rules import LintRule

_MAX_VALUES = 50_000  # after aliases are expanded
_LITERAL_BLOCK = re.compile(r"[:-]\s+(?:&\S+\s+)?\|[-+\d]{0,2}\s*(?:#.*)?$")
_ALIAS = re.compile(r"[:-]\s+\*([\w-]+)\s*(?:#.*)?$")


class Value(NamedTuple):
    """One scalar value in a YAML file, with the name of its key."""

    name: str
    text: str
    line: int
    """The line of its key."""


def values(parent: Map, *keys: str) -> Iterator[Value]:
    """Yields every scalar value under these keys, at any depth."""
    for key in keys:
        if key in parent:
            yield from _leaves(key, parent[key], parent.origins[key].line)


def _leaves(name: str, node: Any, line: int) -> Iterator[Value]:
    if isinstance(node, Map):
        yield from values(node, *node)
    elif isinstance(node, Seq):
        for item, origin in node.entries():
            yield from _leaves(name, item, origin.line)
    elif isinstance(node, Scalar):
        yield Value(name, node.native if isinstance(node.native, str) else node, line)


class Document:
    """One file being linted: its text, its YAML data and the problems met in reading it."""

    def __init__(self, file: str, content: bytes) -> None:
        self.file = file
        self.problems: list[LintFinding] = []
        try:
            text = saved_text(content)
        except UnicodeDecodeError as error:
            text, line = "", content.count(b"\n", 0, error.start) + 1
            self.reject(line, "the text is not UTF-8", "Save the file as UTF-8.")
        self.text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\u00a0", " ")
        self.lines = self.text.split("\n")

    @cached_property
    def data(self) -> Map:
        """The parsed YAML, or an empty mapping if the file is not a mapping."""
        data, problems = None, list[Problem]()
        try:
            data, problems = parse(self.text.encode(), self.file, ValueLimit(_MAX_VALUES))
        except FleetError as error:
            problems += error.problems
        except (ValueError, OverflowError, AssertionError):  # ruamel's own, for these two
            self.reject(1, "not valid YAML", "Check its escapes and its %YAML directive.")
        for problem in problems:
            self.reject(problem.line, problem.message.replace("the fleet", "the file"), problem.fix)
        return as_map(data)

    def reject(self, line: int, message: str, fix: str) -> None:
        self.problems.append(finding(LintRule.BAD_FILE, Place(self.file, line), message, fix))

    def place(self, parent: Map, key: str) -> Place:
        return Place(self.file, parent.origins[key].line)

    def locator(self, value: Value) -> Callable[[int], Place]:
        """Returns a function from an offset in the value to its place. Line 0 means the
        whole file.
        """
        line = self._anchor_of(value.line)
        if not line or _LITERAL_BLOCK.search(self.line(line)):
            starts = [0, *(match.end() for match in re.finditer("\n", value.text))]
            numbers = list(range(line + 1, line + 1 + len(starts)))
        else:
            starts, numbers = self._align(value.text, line)
        return lambda offset: Place(self.file, numbers[bisect_right(starts, offset) - 1])

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def _anchor_of(self, line: int) -> int:
        if not (alias := _ALIAS.search(self.line(line))):
            return line
        anchor = re.compile(rf"\s&{alias[1]}(?:\s|$)")
        return next((n for n in range(line, 0, -1) if anchor.search(self.line(n))), line)

    def _align(self, text: str, line: int) -> tuple[list[int], list[int]]:
        """Finds each word's line in a folded scalar, which keeps its words but not its
        line breaks.
        """
        starts, numbers, column = [0], [line], self.line(line).find(": ") + 1
        for word in re.finditer(r"[^\s'\"\\]+", text):
            for number in range(line, line + 4):
                at = self.line(number).find(word[0], column if number == line else 0)
                if at >= 0 and (number == line or not self.line(number)[:at].strip(" \t'\"\\|>-")):
                    line, column = number, at + len(word[0])
                    break
            starts.append(word.start())
            numbers.append(line)
        return starts, numbers
