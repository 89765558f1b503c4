"""Reads a workflow's triggers, and the values that its inputs can have."""

from typing import Any

from autoscaler.fleet.tree import as_map, native
from autoscaler.portability.document import Document
from autoscaler.portability.expressions import UNKNOWN, OneOf, distinct, resolve


def triggers(document: Document) -> dict[str, Any]:
    on = document.data.get("on")
    return (
        on
        if isinstance(on, dict)
        else dict.fromkeys(map(str, on if isinstance(on, list) else [on]))
    )


def input_values(document: Document, given: dict[str, OneOf] | None) -> dict[str, OneOf]:
    """Returns each input's possible values: the caller's, or else its options or its default."""
    known: dict[str, list[Any]] = {}
    for event, trigger in triggers(document).items():
        if given is not None and event != "workflow_call":
            continue
        for name, spec in as_map(as_map(trigger).get("inputs")).items():
            spec = native(as_map(spec))
            choices = resolve(spec.get("default", UNKNOWN if given is None else ""), {})
            if given is None and spec.get("type") == "boolean":
                choices = [True, False]
            elif isinstance(spec.get("options"), list) and spec["options"]:
                choices = spec["options"]
            known.setdefault(name.lower(), []).extend(choices)
    if given is None and triggers(document).keys() - {"workflow_call", "workflow_dispatch"}:
        known = {name: [*choices, None] for name, choices in known.items()}  # a push has none
    return {name: OneOf(distinct(choices)) for name, choices in known.items()} | (given or {})
