"""Expands a job's matrix into its legs, by GitHub's rules for `exclude` and `include`."""

import math
from itertools import product
from typing import Any

from autoscaler.portability.expressions import UNKNOWN, Contexts, distinct, resolve

_MAX_LEGS = 256  # as GitHub's
_MAX_COMBINATIONS = 4096  # before `exclude`


def legs(matrix: Any, contexts: Contexts) -> list[Any]:
    """Returns each leg's `matrix` context, or UNKNOWN for one that cannot be worked out."""
    if matrix is None:
        return [{}]
    if isinstance(matrix, dict):
        lists = {name: _items(values, contexts) for name, values in matrix.items()}
        return _expand(lists)
    found: list[Any] = []
    for whole in resolve(matrix, contexts):
        known = isinstance(whole, dict) and all(isinstance(v, list) for v in whole.values())
        found += _expand(whole) if known else [UNKNOWN]
    return distinct(found)


def _items(values: Any, contexts: Contexts) -> list[Any]:
    if isinstance(values, list):
        return [choice for value in values for choice in resolve(value, contexts)]
    lists = resolve(values, contexts)
    return [item for items in lists for item in (items if isinstance(items, list) else [UNKNOWN])]


def _expand(lists: dict[str, list[Any]]) -> list[Any]:
    axes = {name: items for name, items in lists.items() if name not in ("include", "exclude")}
    include, exclude = lists.get("include", []), lists.get("exclude", [])
    size = math.prod(map(len, axes.values()))
    if size > _MAX_COMBINATIONS or size * (len(include) + len(exclude)) > 100 * _MAX_COMBINATIONS:
        return [UNKNOWN]
    combinations = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    kept = [leg for leg in combinations if leg and not any(_matches(no, leg) for no in exclude)]
    added: list[Any] = []
    for extra in include:
        if not isinstance(extra, dict):
            added.append(UNKNOWN)
            continue
        fitting = [leg for leg in kept if all(leg[k] == extra[k] for k in extra.keys() & axes)]
        for leg in fitting:
            leg.update(extra)
        added += [] if fitting else [extra]
    return [*kept, *added] if 0 < len(kept) + len(added) <= _MAX_LEGS else [UNKNOWN]


def _matches(pattern: Any, value: Any) -> bool:
    if isinstance(pattern, dict) and isinstance(value, dict):
        return all(_matches(part, value.get(name)) for name, part in pattern.items())
    return pattern is not UNKNOWN and bool(pattern == value)
