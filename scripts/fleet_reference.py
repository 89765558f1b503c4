"""Print docs/reference/fleet-reference.md, from the same model that reads fleet files."""

import json
from collections.abc import Iterator
from typing import Any

from autoscaler.fleet.schema import Fleet

Schema = dict[str, Any]

HEAD = """\
# fleet.yaml reference

Generated from the model by `make docs`. [The fleet file](../how-to/fleet.md) explains how the
keys work together, and how values may be written.
"""
_HOMES = {"Offer": "clusters.NAME.pools.NAME"}  # it is first met among the defaults
_WORDS = {"string": "text", "boolean": "true or false"}


class Reference:
    def __init__(self) -> None:
        self._root = Fleet.model_json_schema()
        self._sections: list[tuple[str, Schema]] = [("", self._root)]
        self._paths: dict[str, str] = {}

    def lines(self) -> Iterator[str]:
        yield HEAD
        for path, section in self._sections:  # grows as nested sections are met
            yield f"## `{path}`\n" if path else "## Top level\n"
            yield "| Key | Type | Default | Meaning |\n|---|---|---|---|"
            for key, value in section["properties"].items():
                kind = self._kind(value, f"{path}.{key}".lstrip("."))
                default = "required" if key in section.get("required", ()) else _default(value)
                yield f"| `{key}` | {kind} | {default} | {' '.join(value['description'].split())} |"
            yield ""

    def _kind(self, value: Schema, path: str) -> str:
        if "anyOf" in value:
            kinds = [self._kind(v, path) for v in value["anyOf"] if v.get("type") != "null"]
            return " or ".join(kinds)
        if "$ref" in value:
            name = value["$ref"].rpartition("/")[2]
            if name not in self._paths:
                path = _HOMES.get(name, path)
                self._paths[name] = path
                self._sections.append((path, self._root["$defs"][name]))
            return f"`{self._paths[name]}`"
        if "enum" in value:
            return ", ".join(f"`{choice}`" for choice in dict.fromkeys(map(str, value["enum"])))
        if isinstance(value.get("type"), list):
            return str(value["$comment"])
        if value.get("type") == "array":
            return f"list of {self._kind(value['items'], f'{path}[]')}"
        if isinstance(entries := value.get("additionalProperties"), dict):
            return f"names to {self._kind(entries, f'{path}.NAME')}"
        return _WORDS.get(value["type"], "mapping")


def _default(value: Schema) -> str:
    default = value.get("default")
    if default in (None, {}, []) or "$ref" in value:
        return ""
    if isinstance(default, dict):
        return ", ".join(f"`{name}: {amount}`" for name, amount in default.items())
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


if __name__ == "__main__":
    print("\n".join(Reference().lines()), end="")
