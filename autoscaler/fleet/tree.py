"""Mappings and lists that record the file and line of each entry, even after merging."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from autoscaler.fleet.problems import KeyPath, KeyProblem, Problem, dotted


class Origin(NamedTuple):
    """The file, line and key path at which a value was written."""

    file: str
    line: int
    path: KeyPath


class Scalar(str):
    """A YAML scalar's text. `native` holds the typed value, which free-form settings use."""

    native: object


class Map(dict[str, Any]):
    """A mapping that records the origin of each key."""

    def __init__(self) -> None:
        super().__init__()
        self.origins: dict[str, Origin] = {}

    def put(self, key: str, value: Any, origin: Origin) -> None:
        self[key], self.origins[key] = value, origin

    def where(self, keep: Callable[[str], bool]) -> "Map":
        kept = Map()
        for key in filter(keep, self):
            kept.put(key, self[key], self.origins[key])
        return kept

    def without(self, *keys: str) -> "Map":
        return self.where(lambda key: key not in keys)


class Seq(list[Any]):
    """A list that records the origin of each item."""

    def __init__(self, entries: Iterable[tuple[Any, Origin]] = ()) -> None:
        pairs = list(entries)
        super().__init__(value for value, _ in pairs)
        self.origins = [origin for _, origin in pairs]

    def entries(self) -> list[tuple[Any, Origin]]:
        return list(zip(self, self.origins, strict=True))


def as_map(value: Any) -> Map:
    """Return the value if it is a mapping, or else an empty one. Validation reports the error."""
    return value if isinstance(value, Map) else Map()


def as_seq(parent: Map, key: str) -> Seq:
    """Return a key's value as a list. A single string stands for a list of one."""
    value = parent.get(key)
    if isinstance(value, Seq):
        return value
    return Seq([(value, parent.origins[key])] if isinstance(value, str) else [])


def problem_at(origin: Origin, message: str, fix: str) -> Problem:
    return Problem(origin.file, origin.line, dotted(origin.path), message, fix)


def locate(root: Any, top: Origin, finding: KeyProblem) -> Problem:
    """Trace a finding to where its key was written or, for a missing key, its parent."""
    node, origin, rest = root, top, list(finding.path)
    while rest:
        step: Any = rest[0]
        if not (step in node if isinstance(node, Map) else isinstance(node, Seq)):
            break
        node, origin = node[step], node.origins[step]
        del rest[0]
    key = dotted((*origin.path, *rest))
    return Problem(origin.file, origin.line, key, finding.message, finding.fix, finding.severity)


def native(value: Any) -> Any:
    """Convert to plain data without origins, with numbers and booleans as YAML reads them."""
    if isinstance(value, dict):
        return {str(key): native(item) for key, item in value.items()}
    if isinstance(value, list):
        return [native(item) for item in value]
    return value.native if isinstance(value, Scalar) else value
