"""Parses the YAML or JSON documents to import, as kubectl and Helm print them or people save
them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from autoscaler.errors import UserError
from autoscaler.fleet import FleetError
from autoscaler.fleet.source import MAX_DEPTH, ValueLimit, parse, saved_text

Document = dict[str, Any]

_DOCUMENT_START = re.compile(r"^(?=---(?:\s|$))", re.MULTILINE)
_DIRECTIVE = re.compile(r"^%(YAML|TAG) .*", re.MULTILINE)
_MAX_VALUES = 2_000_000
# Helm and kubectl read YAML 1.1, which has more spellings of booleans. Only the key shows whether
# such a word is a boolean or text.
_WORDS = dict.fromkeys(("true", "yes", "y", "on"), True)
_WORDS |= dict.fromkeys(("false", "no", "n", "off"), False)
_NUMBERS = re.compile(r"\w+(Seconds|Threshold)|runAs(User|Group)|fsGroup|containerPort|weight")
_ALL_TEXT = ("labels", "matchLabels", "annotations", "nodeSelector", "volumeAttributes", "data")
_FLAGS = re.compile(
    r"privileged|optional|readOnly|readOnlyRootFilesystem|runAsNonRoot|allowPrivilegeEscalation"
    r"|host(Network|PID|IPC|Users)|automountServiceAccountToken|enableServiceLinks"
    r"|shareProcessNamespace|stdin|tty"
)


class InputFile(NamedTuple):
    """One input file of an import, with the cluster that it describes."""

    cluster: str
    file: str
    content: bytes


def documents(content: bytes, file: str) -> list[Document]:
    """Parse a file's documents. A List is replaced by its items, and null values are dropped."""
    try:
        text = saved_text(content).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    found = []
    for document in _parsed(text, file):
        items = document.get("items") if isinstance(document, dict) else document
        found += items if isinstance(items, list) else [document]
    return [_tidied(item, file) for item in found if isinstance(item, dict)]


def _parsed(text: str, file: str) -> Iterator[Any]:
    with suppress(ValueError, RecursionError):
        yield json.loads(text)  # JSON is valid YAML, and far faster to parse this way
        return
    budget, line = ValueLimit(_MAX_VALUES), 0
    for part in _DOCUMENT_START.split(_DIRECTIVE.sub("", text)):
        # Blank lines stand in for the earlier documents, so that an error names the right line.
        document, duplicates = parse(("\n" * line + part).encode(), file, budget)
        if duplicates:
            raise FleetError(duplicates)
        line += part.count("\n")
        yield document


def _tidied(value: Any, file: str, key: str = "", depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise UserError(f"{file} is nested over {MAX_DEPTH} deep. Check that it is the right file.")
    if isinstance(value, dict):
        return {
            name: _tidied(item, file, "" if key in _ALL_TEXT else name, depth + 1)
            for name, item in value.items()
            if item is not None
        }
    if isinstance(value, list):
        return [_tidied(item, file, "", depth + 1) for item in value if item is not None]
    if isinstance(value, str) and _FLAGS.fullmatch(key):
        return _WORDS.get(value.lower(), value)
    if (
        isinstance(value, str)
        and _NUMBERS.fullmatch(key)
        and re.fullmatch(r"0|[1-9]\d{0,17}", value)
    ):
        return int(value)
    return value


def at(value: Any, *path: str) -> Document:
    """The mapping at a path of keys, or an empty one."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[Document]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def named(items: Any, name: str) -> Document:
    """The list's item of that name, or an empty one."""
    return next((item for item in mappings(items) if item.get("name") == name), {})
