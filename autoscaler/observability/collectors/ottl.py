"""Builds statements in OTTL, the language of the Collector's transform and filter processors."""

import json
from collections.abc import Iterable
from typing import Any


def text(value: str) -> str:
    """Quote a string. `$` is escaped, since the Collector expands `${...}` even inside quotes."""
    return json.dumps(value, ensure_ascii=False).replace("$", r"\u0024")


def texts(values: Iterable[str]) -> str:
    return f"[{', '.join(map(text, values))}]"


def keep_only(path: str, keys: Iterable[str] = ()) -> str:
    return f"keep_keys({path}, {texts(keys)})"


def put(path: str, key: str, value: str) -> str:
    return f"set({path}[{text(key)}], {text(value)})"


def group(context: str, *statements: str) -> dict[str, Any]:
    """Build a group of statements. Each group runs over the whole batch before the next begins."""
    return {"context": context, "statements": list(statements)}
