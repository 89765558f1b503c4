"""Parses YAML into plain data that records the line of every key.

Scalars stay text, and the model decides what each one means. So `"8"` equals `8`, a price never
passes through a float, and a pool called `no` or `1.10` keeps its name.
"""

import codecs
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLWarning
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import RoundTripScanner

from autoscaler.fleet.problems import FleetError, KeyPath, Problem
from autoscaler.fleet.tree import Map, Origin, Scalar, Seq, problem_at

MAX_DEPTH = 40
MAX_VALUES = 500_000  # after aliases are expanded; 100 clusters of 200 offers need 60,000
_CHARACTERS_PER_VALUE = 100

_TOO_DEEP = "values are nested too deeply"
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"


@dataclass
class ValueLimit:
    """How many more YAML values may be parsed. All files of one fleet share this limit."""

    left: int = MAX_VALUES


def parse(content: bytes, file: str, limit: ValueLimit | None = None) -> tuple[Any, list[Problem]]:
    """Return the data, and a problem for each duplicate key. Raises FleetError for invalid YAML."""
    root, builder = _compose(_decode(content, file), file), _Builder(file, limit or ValueLimit())
    return None if root is None else builder.build(root, ()), builder.problems


def saved_text(content: bytes) -> str:
    """Decode text as UTF-8, or as its byte order mark says. Raises UnicodeDecodeError."""
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if wide else "utf-8-sig")


def _fatal(file: str, line: int, message: str, fix: str) -> FleetError:
    return FleetError([Problem(file, line, "", message, fix)])


def _decode(content: bytes, file: str) -> str:
    try:
        text = saved_text(content)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise _fatal(file, line, "the text is not UTF-8", "Save the file as UTF-8.") from None
    # Text copied from a web page often has no-break spaces, which YAML does not take for spaces.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\u00a0", " ")


class _ShallowScanner(RoundTripScanner):
    """A scanner that stops early at deep nesting, since scanning is quadratic in bracket depth."""

    def fetch_flow_collection_start(self, *arguments: Any, **options: Any) -> None:
        if self.flow_level > MAX_DEPTH:
            raise MarkedYAMLError(problem=_TOO_DEEP, problem_mark=self.reader.get_mark())
        super().fetch_flow_collection_start(*arguments, **options)


def _compose(text: str, file: str) -> Node | None:
    yaml = YAML(pure=True)
    yaml.Scanner = _ShallowScanner
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", YAMLWarning)  # reusing an anchor's name is legal
            documents = [node for node in yaml.compose_all(text) if node.tag != _NULL]
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else 1
        fix = "Check the indentation, colons, quotes and brackets on this line and the one above."
        if error.problem == _TOO_DEEP:
            fix = "Flatten the file."
        elif "\t" in "".join(text.split("\n")[line - 1 : line]):
            fix = "Replace the tabs with spaces."
        elif "'`'" in str(error.problem):
            fix = "Remove the Markdown fence (```) around the YAML."
        elif "alias" in str(error.problem):
            fix = "Define the anchor (&name) above its first use."
        raise _fatal(file, line, f"not valid YAML: {error.problem}", fix) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        fix = "Remove it, and save the file as UTF-8."
        raise _fatal(file, line, "the text holds a control character", fix) from None
    except RecursionError:
        raise _fatal(file, 1, _TOO_DEEP, "Flatten the file.") from None
    if len(documents) > 1:
        message = "a second YAML document starts here"
        raise _fatal(file, _line(documents[1]), message, "Remove the '---' above it.")
    return documents[0] if documents else None


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1


def _length(node: Node) -> int:
    """The number of characters that each use of this node, such as an alias, copies."""
    texts = [key for key, _ in node.value] if isinstance(node, MappingNode) else [node]
    return sum(len(text.value) for text in texts if isinstance(text, ScalarNode))


def _scalar(node: Node) -> Scalar:
    text = str(node.value)
    if getattr(node, "style", None) == ">":
        text = text.replace("\a", "")  # ruamel marks each place where it has joined two lines
    scalar = Scalar(text.strip())
    scalar.native = text
    kind = str(node.tag).rpartition(":")[2]
    with suppress(ValueError):
        if kind == "bool":
            scalar.native = text.casefold() == "true"
        elif kind == "int":  # 0755 is octal, as Kubernetes reads it
            scalar.native = int(text, 8 if re.fullmatch(r"0\d+", text) else 0)
        elif kind == "float" and str(float(text)) == text:  # 1.10 stays text, to keep its zero
            scalar.native = float(text)
    return scalar


class _Builder:
    def __init__(self, file: str, limit: ValueLimit) -> None:
        self.problems: list[Problem] = []
        self._file, self._limit = file, limit

    def build(self, node: Node, path: KeyPath) -> Any:
        self._spend(node, len(path), 1 + _length(node) // _CHARACTERS_PER_VALUE)
        if isinstance(node, MappingNode):
            mapping = Map()
            for name, (key, value) in self._entries(node, path, len(path)).items():
                mapping.put(name, self.build(value, (*path, name)), self._origin(key, *path, name))
            return mapping
        if isinstance(node, SequenceNode):
            return Seq(
                (self.build(item, (*path, index)), self._origin(item, *path, index))
                for index, item in enumerate(node.value)
            )
        return None if node.tag == _NULL else _scalar(node)

    def _origin(self, node: Node, *path: str | int) -> Origin:
        return Origin(self._file, _line(node), path)

    def _entries(
        self, node: MappingNode, path: KeyPath, depth: int
    ) -> dict[str, tuple[Node, Node]]:
        """A mapping's own entries, over those that it merges in with `<<`."""
        self._spend(node, depth, 1)
        merged: dict[str, tuple[Node, Node]] = {}
        own: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                self._report(key, path, "a key must be plain text", "Put it in quotes.")
            elif key.tag == _MERGE:
                for base in value.value if isinstance(value, SequenceNode) else [value]:
                    if isinstance(base, MappingNode):
                        merged = self._entries(base, path, depth + 1) | merged
                        self._spend(base, depth, len(merged))
                    else:
                        self._report(key, path, "'<<' merges only mappings", "Write '<<: *name'.")
            elif (name := str(key.value).strip()) in own:
                message = f"duplicate key, first given on line {_line(own[name][0])}"
                self._report(key, (*path, name), message, "Remove or rename one of the two.")
            else:
                own[name] = key, value
        return merged | own

    def _spend(self, node: Node, depth: int, values: int) -> None:
        self._limit.left -= values
        if depth > MAX_DEPTH:
            message = f"values are nested over {MAX_DEPTH} deep"
            fix = "Look for an alias that is used inside its own anchor."
            raise _fatal(self._file, _line(node), message, fix)
        if self._limit.left < 0:
            message = f"the fleet expands to over {MAX_VALUES:,} values"
            raise _fatal(self._file, _line(node), message, "Use fewer nested aliases.")

    def _report(self, node: Node, path: KeyPath, message: str, fix: str) -> None:
        self.problems.append(problem_at(self._origin(node, *path), message, fix))
