"""Pydantic's validation errors, reworded for the person who wrote the file."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from autoscaler.errors import nearest, suggest
from autoscaler.fleet.problems import BadValueError, KeyPath, KeyProblem
from autoscaler.fleet.schema import Fleet

_SECRET_KEY = re.compile("secret|token|password|private_key")
_ARC_KEYS = {"minrunners": "min_idle", "template": "runner_pod", "githubconfigurl": "url"}
_MAPPING = ("expected a mapping", "Write 'key: value' lines, indented under it.")
_SHAPES = {
    "model_type": _MAPPING,
    "dict_type": _MAPPING,
    "tuple_type": ("expected a list", "Start each item with '- ', or write [a, b]."),
    "bool_parsing": ("expected true or false", "Write one of the two."),
    "bool_type": ("expected true or false", "Write one of the two."),
    "string_type": ("expected text", "Write one value here."),
}


def explain(error: ValidationError, within: KeyPath = ()) -> Iterator[KeyProblem]:
    details = error.errors(include_url=False)
    for detail in details:
        detail["loc"] = (*within, *detail["loc"])
    misspelt = {
        (*detail["loc"][:-1], nearest(str(detail["loc"][-1]), _keys_at(detail["loc"][:-1])))
        for detail in details
        if detail["type"] == "extra_forbidden"
    }
    bad_keys = {detail["loc"][:-1] for detail in details if detail["loc"][-1:] == ("[key]",)}
    for detail in details:
        if detail["loc"] in bad_keys:  # the value of an invalid key cannot be checked
            continue
        # A misspelt key is one mistake, not an unknown key and a missing one.
        if not (detail["type"] == "missing" and detail["loc"] in misspelt):
            path = tuple(step for step in detail["loc"] if step != "[key]")
            yield KeyProblem(path, *_reword(detail, path))


def _reword(detail: ErrorDetails, path: KeyPath) -> tuple[str, str]:
    kind, context, value = detail["type"], detail.get("ctx", {}), detail["input"]
    if isinstance(cause := context.get("error"), BadValueError):
        return cause.message, cause.fix
    if kind == "extra_forbidden":
        return "unknown key", _fix_unknown_key(path)
    if kind == "missing":
        return "missing", f"Add it: {_keys_at(path[:-1])[str(path[-1])]}"
    if kind == "literal_error" and path == ("version",):
        return f"this release cannot read version {value}", "Write 'version: 1', or upgrade."
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", context["expected"])
        return f"{value!r} is not one of {context['expected']}", suggest(str(value), choices)
    return _SHAPES.get(kind, (detail["msg"], "Correct the value."))


def _fix_unknown_key(path: KeyPath) -> str:
    key = str(path[-1])
    if _SECRET_KEY.search(key):
        return "Secrets never go in this file: pass them as AUTOSCALER_* variables."
    if (ours := _ARC_KEYS.get(key.replace("_", "").casefold())) in _keys_at(path[:-1]):
        return f"Did you mean '{ours}'?"
    if key.isdigit():
        return "A comma ends a value here: write numbers without one."
    if ":" in key:
        return "Put a space after the colon."
    for outer in range(len(path) - 2, -1, -1):
        if key in _keys_at(path[:outer]):
            return "It belongs further out: indent it less."
    return suggest(key, _keys_at(path[:-1]))


def _keys_at(path: KeyPath) -> dict[str, str]:
    """The keys that the section at `path` takes, each with its description."""
    kind: Any = Fleet
    for step in path:
        if _is_section(kind):
            field = kind.model_fields.get(step)
            kind = field.annotation if field else None
            if type(None) in get_args(kind):
                kind = get_args(kind)[0]
        else:  # a mapping or a list, and `step` names one of its items
            kind = next(filter(_is_section, get_args(kind)), None)
    if not _is_section(kind):
        return {}
    return {field.alias or name: field.description for name, field in kind.model_fields.items()}


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)
