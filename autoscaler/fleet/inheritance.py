"""Resolves `defaults` and `extends`: an entry overrides its parents, which override defaults."""

from fnmatch import fnmatchcase
from functools import reduce
from typing import Any

from autoscaler.errors import suggest
from autoscaler.fleet.overrides import MERGE_KEYS
from autoscaler.fleet.problems import Problem
from autoscaler.fleet.tree import Map, Seq, as_map, as_seq, native, problem_at

_ACCUMULATING = ("tags", "labels", "tolerations", "offers", "exclude")
_IDENTITY = ("labels", "scale_set_name", "context", "cordoned")
FREE_FORM = ("runner_pod", "job_pod")
_MAX_CHAIN = 30


def merged(base: Any, over: Any, key: str = "", *, in_pod: bool = False) -> Any:
    """Merge mappings key by key. Other values are replaced, except a few lists that accumulate."""
    if not (isinstance(base, Map) and isinstance(over, Map)):
        return over
    result = base.without()
    in_pod = in_pod or key in FREE_FORM
    accumulating = ("tolerations",) if in_pod or key else _ACCUMULATING
    for name, value in over.items():
        inherited, added = as_seq(base, name), as_seq(over, name)
        if in_pod and name in MERGE_KEYS and inherited and added:
            value = _merged_by_identity(inherited, added, name)
        elif inherited and isinstance(value, Seq | str) and name in accumulating:
            value = Seq([*inherited.entries(), *added.entries()])
        elif value is None and key == "node_pools" and name in base:
            del result[name]
            continue
        elif value is None and key == "pools":
            value = base.get(name)  # an offer with no keys keeps the inherited ones
        else:
            value = merged(base.get(name), value, name, in_pod=in_pod)
        result.put(name, value, over.origins[name])
    return result


def _merged_by_identity(base: Seq, over: Seq, key: str) -> Seq:
    items: dict[str, tuple[Any, Any]] = {}
    for item, origin in (*base.entries(), *over.entries()):
        identity = repr(native(as_map(item).get(MERGE_KEYS[key])))
        if identity in items and key.endswith("ontainers"):
            item = merged(items[identity][0], item, in_pod=True)
        items[identity] = item, origin
    return Seq(items.values())


def _apply_layer(inherited: Map, layer: Map) -> Any:
    """Merge one layer over the inherited values.

    A cluster's `exclude` also removes the explicit offers that it inherits.
    """
    globs = [glob for glob in as_seq(layer, "exclude") if isinstance(glob, str)]
    if globs and isinstance(offers := inherited.get("pools"), Map):
        inherited = inherited.without()
        inherited["pools"] = offers.where(lambda pool: not matches_any(pool, globs))
    return merged(inherited, layer.without("extends", "abstract"))


def matches_any(pool: str, globs: list[str]) -> bool:
    return any(fnmatchcase(pool, glob) for glob in globs)


def is_abstract(entry: Any) -> bool:
    return str(as_map(entry).get("abstract")).casefold() in ("true", "yes", "on", "1", "t", "y")


class InheritanceResolver:
    """Resolves inheritance within one section: either the pools or the clusters."""

    def __init__(self, noun: str, entries: Map, defaults: Any) -> None:
        self.problems: list[Problem] = []
        self.broken: set[str] = set()
        """Entries with an unresolved parent, which may therefore lack any key."""
        self._noun, self._entries = noun, entries
        self._defaults = as_map(defaults).without("extends", "abstract")
        self._lineages: dict[str, list[str]] = {}
        for key in as_map(defaults).keys() & {"extends", "abstract"}:
            fix = f"Set it on each {noun} that needs it."
            self.problems.append(problem_at(defaults.origins[key], "cannot be a default", fix))

    def resolved(self) -> Map:
        """The entries that are not abstract, each with all that it inherits."""
        result = Map()
        for name, entry in self._entries.items():
            *ancestors, _ = self._lineage(name, ())
            if is_abstract(entry):
                continue
            if isinstance(entry, Map | None):
                layers = [*map(self._inheritable, ancestors), as_map(entry)]
                entry = reduce(_apply_layer, layers, self._defaults)
            result.put(name, entry, self._entries.origins[name])
        return result

    def _lineage(self, name: str, descendants: tuple[str, ...]) -> list[str]:
        """Return the entry's ancestors, then the entry.

        An ancestor that two parents share comes once, before both.
        """
        if name not in self._lineages:
            ancestors = []
            for parent, origin in as_seq(as_map(self._entries[name]), "extends").entries():
                if not isinstance(parent, str):
                    continue
                if error := self._cannot_extend(parent, (*descendants, name)):
                    self.problems.append(problem_at(origin, *error))
                else:
                    ancestors += self._lineage(parent, (*descendants, name))
                if error or parent in self.broken:
                    self.broken.add(name)
            self._lineages[name] = [*dict.fromkeys(ancestors), name]
        return self._lineages[name]

    def _inheritable(self, ancestor: str) -> Map:
        """The keys that an ancestor passes on.

        Unless it is abstract, it keeps its identity keys.
        """
        entry = as_map(self._entries[ancestor])
        return entry if is_abstract(entry) else entry.without(*_IDENTITY)

    def _cannot_extend(self, parent: str, descendants: tuple[str, ...]) -> tuple[str, str] | None:
        if parent not in self._entries:
            others = self._entries.keys() - {descendants[-1]}
            return f"no {self._noun} is called '{parent}'", suggest(parent, others)
        if parent in descendants:
            circle = " extends ".join((*descendants[descendants.index(parent) :], parent))
            return f"{circle}, in a circle", "Remove one of them."
        if len(descendants) >= _MAX_CHAIN:
            return f"the chain is over {_MAX_CHAIN} long", "Flatten it."
        return None
