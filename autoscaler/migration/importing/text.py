"""Formats an imported fleet as YAML that is easy to edit by hand."""

import io
import json
import re
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import LiteralScalarString

_HEAD = "# Imported from ARC's scale sets. Add `hub`, and each cluster's capacity and account.\n"
_MAX_INLINE = 72
_AMOUNTS = ("resources", "runner_resources")


def fleet_text(fleet: Mapping[str, Any]) -> str:
    yaml, text = YAML(pure=True), io.StringIO()
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.add_representer(type(None), _null)
    yaml.dump(_styled(dict(fleet), "", 0), text)
    return _HEAD + text.getvalue()


def _null(representer: Any, _: None) -> Any:
    return representer.represent_scalar("tag:yaml.org,2002:null", "null")


def _styled(value: Any, key: str, depth: int) -> Any:
    styled: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        if key in _AMOUNTS:
            value = {
                k: int(v) if re.fullmatch(r"[1-9]\d*", str(v)) else v for k, v in value.items()
            }
        styled = CommentedMap((k, _styled(item, k, depth + 1)) for k, item in value.items())
        items = list(value.values())
    elif isinstance(value, list):
        styled, items = CommentedSeq(_styled(item, "", depth + 1) for item in value), value
    elif isinstance(value, str) and "\n" in value and value.replace("\n", "").isprintable():
        return LiteralScalarString(value)
    else:
        return value
    flat = not any(isinstance(item, dict | list) or "\n" in str(item) for item in items)
    if depth > 2 and flat and len(json.dumps(value)) <= _MAX_INLINE:
        styled.fa.set_flow_style()
    return styled
