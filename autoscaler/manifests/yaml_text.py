"""Writes manifests as YAML that Kubernetes and people read in the same way.

ruamel needs most of a minute for a large fleet. So this module writes the layout and the plainest
scalars itself, and asks ruamel only how to quote the others.
"""

import io
import json
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.resolver import VersionedResolver

from autoscaler.manifests.manifest import Manifest

_WORD = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z][A-Za-z0-9_./-]*")
_NUMBER_TO_GO_ALONE = re.compile(r"[-+]?0[oOXB][0-9A-Fa-f_]+|[-+]?[0-9_]*\.[0-9_]*[eE][0-9]+")
_NEEDS_ESCAPE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]"
)
_MAX_SIMPLE_KEY = 1000


class _KubernetesResolver(VersionedResolver):
    """Kubernetes reads YAML 1.1, where an unquoted `on` or `no` is not text."""

    @property
    def processing_version(self) -> Any:
        return 1, 1


def to_yaml(manifests: Iterable[Manifest]) -> str:
    lines: list[str] = []
    # The round trip leaves only JSON's types.
    for document in json.loads(json.dumps(list(manifests))):
        lines.append("---")
        _write(document, "", "", lines)
    return "".join(f"{line}\n" for line in lines)


def _write(value: Any, lead: str, indent: str, lines: list[str]) -> None:
    """Append a value's lines. `lead` starts the first line, and `indent` starts any others."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            if len(name := _scalar(key)) > _MAX_SIMPLE_KEY:
                lines.append(f"{lead}? {name}")
                lead, name = indent, ""
            if item and isinstance(item, dict | list):
                lines.append(f"{lead}{name}:")
                inner = indent if isinstance(item, list) else f"{indent}  "
                _write(item, inner, inner, lines)
            else:
                _write(item, f"{lead}{name}: ", f"{indent}  ", lines)
            lead = indent
    elif isinstance(value, list) and value:
        for item in value:
            _write(item, f"{lead}- ", f"{indent}  ", lines)
            lead = indent
    elif isinstance(value, dict | list):
        lines.append(f"{lead}{value}")
    elif isinstance(value, str) and "\n" in value and _suits_a_block(value):
        lines.append(lead + ("|" if value.endswith("\n") else "|-"))
        lines += [line and indent + line for line in value.removesuffix("\n").split("\n")]
    else:
        lines.append(lead + _scalar(value))


def _suits_a_block(text: str) -> bool:
    return not (text[0].isspace() or text.endswith("\n\n") or _NEEDS_ESCAPE.search(text))


@lru_cache(maxsize=2**14, typed=True)
def _scalar(value: str | float | None) -> str:
    """Format a scalar on one line, quoted if it must be."""
    if isinstance(value, str) and _WORD.fullmatch(value):
        return value
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Resolver, yaml.default_flow_style, yaml.width = _KubernetesResolver, False, 2**31
    if isinstance(value, str) and (
        "\n" in value or _NEEDS_ESCAPE.search(value) or _NUMBER_TO_GO_ALONE.fullmatch(value)
    ):
        yaml.default_style = '"'  # type: ignore[assignment]
    yaml.dump([value], text)
    return text.getvalue().removeprefix("- ").removesuffix("\n")
