"""Validates and merges `runner_pod` and `job_pod`, the free-form overrides of pod templates."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Annotated, Any

from pydantic import PlainValidator, TypeAdapter, ValidationError, WithJsonSchema

from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.quantities import ResourceMap, Resources
from autoscaler.fleet.tree import native

Pod = dict[str, Any]

RUNNER_CONTAINER = "runner"
JOB_CONTAINER = "$job"
DIND_CONTAINER = "dind"
DIND_INIT_CONTAINER = "init-dind-externals"
HOOK_INIT_CONTAINER = "fs-init"

MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "env": "name",
    "volumes": "name",
    "imagePullSecrets": "name",
    "volumeMounts": "mountPath",
}
"""The lists whose items are merged, each with the key that identifies an item."""

_BUILT_IN_CONTAINERS = {
    RUNNER_CONTAINER: ("runner_pod", "containers"),
    DIND_CONTAINER: ("runner_pod", "initContainers"),
    DIND_INIT_CONTAINER: ("runner_pod", "initContainers"),
    JOB_CONTAINER: ("job_pod", "containers"),
    HOOK_INIT_CONTAINER: ("job_pod", "initContainers"),
}
_ALWAYS_TEXT = ("labels", "annotations", "nodeSelector", "args", "command", "value", "values")
_RESOURCES: TypeAdapter[dict[str, int]] = TypeAdapter(ResourceMap)


def overridden(pod: Pod, overrides: Iterable[Pod]) -> Pod:
    result: Pod = reduce(_merge, overrides, pod)
    return result


def is_built_in(container: str) -> bool:
    return container in _BUILT_IN_CONTAINERS


def added_containers(pod: Pod) -> Iterator[tuple[Pod, bool]]:
    """Each container that is not one of ours, and whether it runs for as long as the pod."""
    for kind in ("containers", "initContainers"):
        for container in pod.get("spec", {}).get(kind, ()):
            if not _location(container["name"]):
                yield container, kind == "containers" or container.get("restartPolicy") == "Always"


def amended_services(pod: Pod) -> Iterator[Pod]:
    """The overrides in a job's pod that apply to a workflow's service containers."""
    containers = pod.get("spec", {}).get("containers", ())
    return (c for c in containers if c["name"].startswith("$") and c["name"] != JOB_CONTAINER)


def requests_of(container: Pod) -> Resources:
    """A container's requests. As in Kubernetes, a missing request defaults to the limit."""
    resources = container.get("resources") or {}
    return _RESOURCES.validate_python(
        {**(resources.get("limits") or {}), **(resources.get("requests") or {})}
    )


def limits_of(container: Pod) -> Resources:
    """A container's limits.

    A missing limit counts as the request, since any default that the namespace fills in is at least
    that.
    """
    limits = (container.get("resources") or {}).get("limits") or {}
    try:
        return {**requests_of(container), **_RESOURCES.validate_python(limits)}
    except ValidationError:  # Kubernetes reports invalid limits, in the template's dry run
        return requests_of(container)


def _location(name: str) -> tuple[str, str] | None:
    """The pod and list that hold a built-in container, or None for any other container.

    A name that starts with `$` refers to a container that the workflow defines.
    """
    return _BUILT_IN_CONTAINERS.get(JOB_CONTAINER if name.startswith("$") else name)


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
            # Only containers are merged. A variable has either a value or a source, and a volume
            # has one kind, so those are replaced whole.
            blend = items.get(item[identity]) if key.endswith("ontainers") else None
            items[item[identity]] = _merge(blend, item)
        return list(items.values())
    return over


def typed(value: Any, key: str = "", as_text: bool = False) -> Any:
    """Convert scalars to their YAML types, except where Kubernetes accepts only strings.

    There, `value: 1` means the string "1".
    """
    as_text = as_text or key in _ALWAYS_TEXT
    if not as_text and (key in MERGE_KEYS or key == "tolerations"):
        _check_list(key, value)
    if isinstance(value, dict):
        return {str(name): typed(item, name, as_text) for name, item in value.items()}
    if isinstance(value, list):
        return [typed(item, "", as_text) for item in value]
    plain = native(value)
    as_text = as_text or key == "name"
    return str(value) if as_text and not isinstance(plain, str | None) else plain


def _check_list(key: str, value: Any) -> None:
    """Require a list of mappings.

    Null is refused too, since it would remove the built-in items along with the operator's.
    """
    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise BadValueError(f"'{key}' is not a list of mappings", "Start each item with '- '.")
    identity = MERGE_KEYS.get(key)
    if identity and not all(isinstance(item.get(identity), str) for item in value):
        raise BadValueError(f"an item of '{key}' has no '{identity}'", "Give each item one.")


def _override(which: str, value: Any) -> Pod:
    if not isinstance(value, dict):
        raise BadValueError("expected a mapping", "Write 'metadata:' or 'spec:' under it.")
    for key, part in value.items():
        if key not in ("metadata", "spec"):
            raise BadValueError(f"'{key}' is not part of a pod template", "Put it under 'spec:'.")
        if not isinstance(part, dict):
            raise BadValueError(f"'{key}' is not a mapping", "Write 'key: value' lines under it.")
    pod: Pod = typed(value)
    spec = pod.get("spec", {})
    if "resources" in spec:
        raise BadValueError("a pod's own resources would go uncounted", "Use the pool's keys.")
    for key in ("nodeSelector", "affinity", "securityContext"):
        if not isinstance(spec.get(key), dict | None):
            raise BadValueError(f"'{key}' is not a mapping", "Write 'key: value' lines under it.")
    for kind in ("containers", "initContainers"):
        for container in spec.get(kind, ()):
            _check_container(container, (which, kind))
    return pod


def _check_container(container: Pod, place: tuple[str, str]) -> None:
    name = container["name"]
    if (location := _location(name)) not in (None, place):
        fix = f"Amend it under {'.spec.'.join(location or ())}."
        raise BadValueError(f"container '{name}' is not in this list", fix)
    if name in _BUILT_IN_CONTAINERS and container.keys() & {"resources", "image"}:
        fix = "Use the pool's own keys for sizes and images, so that capacity is counted right."
        raise BadValueError(f"container '{name}' may not override its resources or image", fix)
    try:
        requests_of(container)
    except (ValidationError, TypeError, AttributeError):
        fix = "Write them as in {requests: {cpu: 100m, memory: 128Mi}}."
        raise BadValueError(f"the resources of container '{name}' cannot be read", fix) from None


_SCHEMA = WithJsonSchema({"type": ["object"], "$comment": "pod template"})
RunnerPodOverride = Annotated[Pod, PlainValidator(lambda v: _override("runner_pod", v)), _SCHEMA]
JobPodOverride = Annotated[Pod, PlainValidator(lambda v: _override("job_pod", v)), _SCHEMA]
