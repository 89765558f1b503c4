"""Reads the autoscaler's own Helm chart, and validates values for it at render time."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from autoscaler.errors import UserError, suggest
from autoscaler.gitops.hub.objects import merged_values

CHART_FOLDER = Path(__file__).with_name("chart")

_TYPES = {
    "object": (dict, "a mapping"),
    "array": (list, "a list"),
    "string": (str, "text, in quotes"),
    "integer": (int, "a whole number"),
    "boolean": (bool, "true or false"),
}


def chart_files() -> dict[str, str]:
    paths = sorted(p for p in CHART_FOLDER.rglob("*") if p.suffix in (".yaml", ".json", ".tpl"))
    return {p.relative_to(CHART_FOLDER).as_posix(): p.read_text(encoding="utf-8") for p in paths}


def check_values(values: Mapping[str, Any], where: str) -> None:
    """Check values against the chart's schema.

    Helm checks them in full, but only when Argo CD syncs, which is after the merge.
    """
    schema = json.loads((CHART_FOLDER / "values.schema.json").read_text(encoding="utf-8"))
    _check(values, schema, where, schema["definitions"])


def check_combination(values: Mapping[str, Any], where: str) -> None:
    """Apply the rules of the chart's `checks.yaml` to values that already match its schema."""
    defaults = YAML(typ="safe").load(CHART_FOLDER / "values.yaml")
    for mistake in _mistakes(merged_values(defaults, values)):
        raise UserError(f"{where}.{mistake}")


def _mistakes(values: Mapping[str, Any]) -> Iterator[str]:
    fleet, ingress, valkey = values["fleet"], values["ingress"], values["valkey"]
    keys = values["secret"]["extraKeys"] or ()
    if not values["image"]["repository"]:
        yield "image.repository is empty. Remove it, and set gitops.hub.image."
    if fleet["existingConfigMap"] and (fleet["text"] or fleet["includes"]):
        yield "fleet has a text of its own, but render delivers the fleet. Remove it."
    if not (fleet["existingConfigMap"] or fleet["text"]):
        yield "fleet.existingConfigMap is empty, so there is no fleet. Remove it."
    if "REDIS_URL" in keys and valkey["enabled"]:
        yield "secret.extraKeys has REDIS_URL, but the chart's Valkey is on. Switch one off."
    for key in keys:
        if key.startswith("AUTOSCALER_") or key.endswith("_FILE"):
            yield f"secret.extraKeys has {key}. Leave out AUTOSCALER_ and _FILE."
    for variable in values["extraEnv"] or ():
        if str(name := variable.get("name")).startswith("AUTOSCALER_"):
            yield f"extraEnv has {name}. Put it in the Secret, and its key in secret.extraKeys."
    if ingress["enabled"] and not ingress["host"]:
        yield "ingress.host is empty. Set it to the host of hub.url."
    limits = (valkey["resources"] or {}).get("limits")
    limit = _mebibytes(limits.get("memory")) if isinstance(limits, dict) else 0
    if valkey["enabled"] and 0 < limit <= _mebibytes(valkey["maxmemory"]):
        yield (
            "valkey.maxmemory is not below its memory limit, so it would be killed when full. "
            "Set valkey.resources.limits.memory to twice as much."
        )


def _mebibytes(size: object) -> int:
    """Parse a size in Mi, mb, Gi or gb. As in the chart, any other form gives 0."""
    found = re.fullmatch(r"([0-9]+)(?:Mi|mb|(Gi|gb))", str(size))
    return int(found[1]) * (1024 if found[2] else 1) if found else 0


def _check(value: Any, schema: dict[str, Any], where: str, definitions: dict[str, Any]) -> None:
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if value not in schema.get("enum", [value]):
        raise UserError(f"{where} is {value!r}. Choose from {', '.join(schema['enum'])}.")
    kind, words = _TYPES.get(schema.get("type", ""), (type(value), ""))
    actual = type(value)  # not isinstance, which takes True for a number
    if actual is not kind:
        raise UserError(f"{where} is {json.dumps(value)}. Write {words}.")
    if "pattern" in schema and not re.fullmatch(schema["pattern"], value):
        raise UserError(f"{where} is {value!r}. Write one that fits {schema['pattern']}.")
    if "minimum" in schema and value < schema["minimum"]:
        raise UserError(f"{where} is {value}. Write {schema['minimum']} or more.")
    if "maximum" in schema and value > schema["maximum"]:
        raise UserError(f"{where} is {value}. Write {schema['maximum']} or less.")
    for index, item in enumerate(value if "items" in schema else ()):
        _check(item, schema["items"], f"{where}[{index}]", definitions)
    for key, item in value.items() if isinstance(value, dict) else ():
        known = schema.get("properties", {})
        if (rule := known.get(key, schema.get("additionalProperties", {}))) is False:
            raise UserError(f"{where}.{key} is not a value of the chart. {suggest(key, known)}")
        if item is not None or key in schema.get("required", ()):  # a null removes a default
            _check(item, rule, f"{where}.{key}", definitions)
