"""The JSON Schema of fleet.yaml, for editors.

It accepts everything that the loader accepts, so that an editor reports no false errors.
"""

from typing import Any

from autoscaler.fleet.schema.fleet import Fleet

Schema = dict[str, Any]


def json_schema() -> Schema:
    schema = Fleet.model_json_schema()
    # A pool may inherit its resources, and an included file is only a part of a fleet.
    del schema["required"], schema["$defs"]["Pool"]["required"]
    for section in (schema, *schema["$defs"].values()):
        for key, value in section["properties"].items():
            if value.get("items", {}).get("type") == "string":
                _allow(value, "string")  # a single value may stand for a list of one
            if isinstance(entries := value.get("additionalProperties"), dict):
                _allow(entries, "null")
            if key not in section.get("required", ()):
                _allow(value, "null")
        if "required" not in section:
            _allow(section, "null")
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "fleet.yaml",
        "patternProperties": {"^x-": {}},
    }


def _allow(value: Schema, kind: str) -> None:
    if kinds := value.get("type"):
        value["type"] = list(dict.fromkeys([*([kinds] if isinstance(kinds, str) else kinds), kind]))
