"""Split pods into what they share and what each adds: the inverse of `overridden`."""

from collections.abc import Sequence
from typing import Any

from autoscaler.fleet.overrides import MERGE_KEYS, Pod

_NOTHING: Any = object()


def beyond(pod: Pod, base: Pod) -> Pod:
    """The smallest override that gives `base` everything that `pod` has."""
    rest = _beyond(pod, base, "")
    return {} if rest is _NOTHING else rest


def shared(pods: Sequence[Pod]) -> Pod:
    common = _shared(pods, "")
    return {} if common is _NOTHING else common


def _beyond(value: Any, base: Any, key: str) -> Any:
    if value == base:
        return _NOTHING
    if isinstance(value, dict) and isinstance(base, dict):
        return _some({k: _beyond(item, base.get(k, _NOTHING), k) for k, item in value.items()})
    if not (isinstance(value, list) and isinstance(base, list)):
        return value
    if key.endswith("ontainers"):
        known = {container["name"]: container for container in base}
        rests = {c["name"]: _beyond(c, known.get(c["name"], _NOTHING), "") for c in value}
        return [{"name": n} | rest for n, rest in rests.items() if rest is not _NOTHING] or _NOTHING
    if key in MERGE_KEYS or key == "tolerations":
        return [item for item in value if item not in base] or _NOTHING
    return value


def _shared(values: Sequence[Any], key: str) -> Any:
    first = values[0]
    if all(value == first for value in values):
        return first
    if all(isinstance(value, dict) for value in values):
        return _some({k: _shared([v.get(k, _NOTHING) for v in values], k) for k in first})
    if not all(isinstance(value, list) for value in values):
        return _NOTHING
    if key.endswith("ontainers"):
        return _shared_containers(values, ordered=key == "initContainers")
    if key in MERGE_KEYS or key == "tolerations":
        # What is shared comes first, and a variable must come after those that it refers to.
        movable = (item for item in first if "$(" not in str(item.get("value")))
        return [item for item in movable if all(item in value for value in values)] or _NOTHING
    return _NOTHING


def _shared_containers(lists: Sequence[list[Pod]], *, ordered: bool) -> Any:
    indexes = [{container["name"]: container for container in each} for each in lists]
    if ordered and any(list(index) != list(indexes[0]) for index in indexes):
        return _NOTHING
    names = [name for name in indexes[0] if all(name in index for index in indexes)]
    common = [_shared([index[name] for index in indexes], "") for name in names]
    return [container for container in common if ordered or len(container) > 1] or _NOTHING


def _some(mapping: Pod) -> Any:
    return {key: value for key, value in mapping.items() if value is not _NOTHING} or _NOTHING
