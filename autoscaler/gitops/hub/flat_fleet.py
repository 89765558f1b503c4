"""Flattens a fleet's files into the keys of one ConfigMap.

A key cannot name a folder. A volume's `items` can, but they are part of the pod, so each new file
would restart it. So all files go side by side, and the main one includes them by their new names.
"""

import json
import warnings
from collections.abc import Mapping

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLWarning
from ruamel.yaml.nodes import MappingNode, ScalarNode

from autoscaler.errors import UserError
from autoscaler.fleet.names import kubernetes_name
from autoscaler.fleet.source import parse

MAIN = "fleet.yaml"

_SET_ASIDE = "x-include-as-written"
"""The new name of a file's `include` key, which the loader ignores. The value stays, since it may
define an anchor."""


def flat_fleet(sources: Mapping[str, str]) -> dict[str, str]:
    (main_path, main), *included = ((path, _tidy(text)) for path, text in sources.items())
    if not included:
        return {MAIN: main}
    files = {_key(path): _including(path, text, []) for path, text in included}
    return {MAIN: _including(main_path, main, list(files)), **files}


def _key(path: str) -> str:
    return f"part-{kubernetes_name(path)}.yaml"


def _tidy(text: str) -> str:
    """Normalise the byte order mark, no-break spaces and line endings, as the loader does."""
    text = text.removeprefix("\ufeff").replace("\u00a0", " ")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _including(path: str, text: str, keys: list[str]) -> str:
    if "include" not in text:  # which spares most files a second parse
        return text
    root = _root(text)
    key = next((key for key, _ in root.value if str(key.value).strip() == "include"), None)
    if not isinstance(key, ScalarNode):
        if parse(text.encode(), path)[0].get("include"):
            raise UserError(f"{path} gets its 'include' through '<<'. Write it at the top level.")
        return text
    separator = ", " if root.flow_style else "\n" + " " * key.start_mark.column
    own = f'"include": {json.dumps(keys)}{separator}' if keys else ""
    return f'{text[: key.start_mark.index]}{own}"{_SET_ASIDE}"{text[key.end_mark.index :]}'


def _root(text: str) -> MappingNode:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", YAMLWarning)  # reusing an anchor's name is legal
        nodes = list(YAML(pure=True).compose_all(text))
    return next(node for node in nodes if isinstance(node, MappingNode))
