"""Free-form changes to a pod, written in Kubernetes' own terms."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Annotated, Any

from pydantic import PlainValidator, TypeAdapter, ValidationError, WithJsonSchema

from autoscaler.errors import suggest
from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.quantities import ResourceMap, Resources
from autoscaler.fleet.tree import native

Pod = dict[str, Any]

RUNNER_CONTAINER = "runner"
JOB_CONTAINER = "$job"
DIND_CONTAINER = "dind"
DIND_INIT_CONTAINER = "init-dind-externals"

MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "env": "name",
    "volumes": "name",
    "imagePullSecrets": "name",
    "volumeMounts": "mountPath",
}
"""The lists whose items merge, and what matches them up."""

_OWN_CONTAINERS = (RUNNER_CONTAINER, DIND_CONTAINER, DIND_INIT_CONTAINER)
_ALWAYS_TEXT = ("labels", "annotations", "nodeSelector", "args", "command", "value", "values")
_RESOURCES: TypeAdapter[dict[str, int]] = TypeAdapter(ResourceMap)


def overridden(pod: Pod, overrides: Iterable[Pod]) -> Pod:
    result: Pod = reduce(_merge, overrides, pod)
    return result


def added_containers(pod: Pod) -> Iterator[tuple[Pod, bool]]:
    """Each container that is not one of ours, and whether it runs for as long as the pod."""
    for kind in ("containers", "initContainers"):
        for container in pod.get("spec", {}).get(kind, ()):
            if not _is_ours(container["name"]):
                yield container, kind == "containers" or container.get("restartPolicy") == "Always"


def requests_of(container: Pod) -> Resources:
    """Kubernetes takes a limit for the request, if there is none."""
    resources = container.get("resources") or {}
    return _RESOURCES.validate_python(
        {**(resources.get("limits") or {}), **(resources.get("requests") or {})}
    )


def _is_ours(name: str) -> bool:
    return name in _OWN_CONTAINERS or name.startswith("$")  # `$` amends a workflow's container


def _merge(base: Any, over: Any, key: str = "") -> Any:
    if isinstance(over, dict):
        base = base if isinstance(base, dict) else {}
        merged = base | {name: _merge(base.get(name), item, name) for name, item in over.items()}
        return {name: item for name, item in merged.items() if item is not None}
    if not isinstance(over, list):
        return over
    if key == "tolerations":
        return [*(base or ()), *(item for item in over if item not in (base or ()))]
    if identity := MERGE_KEYS.get(key):
        items = {item[identity]: item for item in base or ()}
        for item in over:
            # A variable has a value or a source, and a volume one kind: neither can be blended.
            blend = items.get(item[identity]) if key.endswith("ontainers") else None
            items[item[identity]] = _merge(blend, item)
        return list(items.values())
    return over


def _typed(value: Any, key: str = "", as_text: bool = False) -> Any:
    """`value: 1` means the text "1" wherever Kubernetes takes only text."""
    as_text = as_text or key in _ALWAYS_TEXT
    if isinstance(value, dict):
        return {str(name): _typed(item, name, as_text) for name, item in value.items()}
    if identity := not as_text and value is not None and MERGE_KEYS.get(key):
        named = isinstance(value, list) and all(
            isinstance(item, dict) and isinstance(item.get(identity), str) for item in value
        )
        if not named:
            fix = f"Write a list, and give each item a '{identity}'."
            raise BadValueError(f"an item of '{key}' has no '{identity}'", fix)
    if isinstance(value, list):
        return [_typed(item, "", as_text) for item in value]
    plain = native(value)
    as_text = as_text or key == "name"
    return str(value) if as_text and not isinstance(plain, str | None) else plain


def _override(value: Any) -> Pod:
    if not isinstance(value, dict):
        raise BadValueError("expected a mapping", "Write 'metadata:' or 'spec:' under it.")
    for key, part in value.items():
        if key not in ("metadata", "spec"):
            fix = f"Put it under 'spec:'. {suggest(key, ('metadata', 'spec'))}"
            raise BadValueError(f"'{key}' is not part of a pod template", fix)
        if not isinstance(part, dict):
            raise BadValueError(f"'{key}' is not a mapping", "Write 'key: value' lines under it.")
    pod: Pod = _typed(value)
    for kind in ("containers", "initContainers"):
        for container in pod.get("spec", {}).get(kind) or ():
            _check_container(container)
    return pod


def _check_container(container: Pod) -> None:
    name = container["name"]
    if name in (*_OWN_CONTAINERS, JOB_CONTAINER) and container.keys() & {"resources", "image"}:
        fix = "Use the pool's own keys for sizes and images, so that capacity is counted right."
        raise BadValueError(f"container '{name}' may not override its resources or image", fix)
    try:
        requests_of(container)
    except (ValidationError, TypeError, AttributeError):
        fix = "Write them as in {requests: {cpu: 100m, memory: 128Mi}}."
        raise BadValueError(f"the resources of container '{name}' cannot be read", fix) from None


PodOverride = Annotated[
    Pod,
    PlainValidator(_override),
    WithJsonSchema({"type": ["object"], "$comment": "pod template"}),
]
