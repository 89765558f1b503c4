"""Detects a stock pod's container mode, whether ARC's chart made the pod or someone copied it."""

from pathlib import PurePosixPath

from autoscaler.errors import UserError
from autoscaler.fleet.overrides import (
    DIND_CONTAINER,
    DIND_INIT_CONTAINER,
    RUNNER_CONTAINER,
    Pod,
)
from autoscaler.migration.importing.documents import Document, at, documents, named
from autoscaler.model.objects import JOB_POD_KEY

HOOK_TEMPLATE = "ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE"

_HOOKS = "ACTIONS_RUNNER_CONTAINER_HOOKS"
_DIND_VOLUMES = {"work", "dind-sock", "dind-externals"}


def container_mode(spec: Pod) -> str:
    env = named(spec["containers"], RUNNER_CONTAINER).get("env")
    if named(env, _HOOKS) and named(env, "ACTIONS_RUNNER_POD_NAME"):
        hooks = str(named(env, _HOOKS).get("value"))
        shares = "novolume" not in hooks and named(spec.get("volumes"), "work")
        return "kubernetes" if shares else "kubernetes-novolume"
    return "dind" if _has_the_charts_docker(spec) else "none"


def _has_the_charts_docker(spec: Pod) -> bool:
    """Whether the pod has a Docker daemon like the chart's. Any other stays an ordinary sidecar."""
    in_order = [*spec.get("initContainers", ()), *spec["containers"]]
    daemon = named(in_order, DIND_CONTAINER)
    if not (
        at(daemon, "securityContext").get("privileged") and named(in_order, DIND_INIT_CONTAINER)
    ):
        return False
    # The rendered daemon starts first, which is too early if another container prepares its files.
    earlier = (c for c in in_order[: in_order.index(daemon)] if c["name"] != RUNNER_CONTAINER)
    prepared = {name for container in earlier for name in _mounted(container)} - _DIND_VOLUMES
    on_socket = "--host=unix://" in str(daemon.get("args")) and "dind-sock" in _mounted(daemon)
    return on_socket and not prepared & _mounted(daemon)


def _mounted(container: Pod) -> set[str]:
    return {str(mount.get("name")) for mount in container.get("volumeMounts", ())}


def take_hook_template(pod: Pod, config_maps: list[Document]) -> Document | None:
    """Remove the hook template from the runner's pod, and return it.

    Returns None if the template's ConfigMap was not given.
    """
    spec = pod["spec"]
    runner = named(spec["containers"], RUNNER_CONTAINER)
    if not (variable := named(runner.get("env"), HOOK_TEMPLATE)):
        return {}
    runner["env"].remove(variable)
    path = PurePosixPath(str(variable.get("value")))
    mounts = [m for m in runner.get("volumeMounts", ()) if path.is_relative_to(m["mountPath"])]
    if not mounts:
        return None
    mount = max(mounts, key=lambda mount: len(mount["mountPath"]))
    volume = named(spec.get("volumes"), mount.get("name"))
    file = str(PurePosixPath(str(mount.get("subPath", ""))) / path.relative_to(mount["mountPath"]))
    text = at(pod, "metadata", "annotations").pop(JOB_POD_KEY, None)
    text = text or _text_of(at(volume, "configMap"), file, config_maps)

    runner["volumeMounts"].remove(mount)
    elsewhere = [*spec["containers"], *spec.get("initContainers", ())]
    if not volume.keys() & {"configMap", "downwardAPI"} or mount["mountPath"] in str(runner):
        runner["volumeMounts"].append(mount)  # it holds more than the template
    elif not any(volume["name"] in _mounted(container) for container in elsewhere):
        spec["volumes"].remove(volume)
    try:
        return next(iter(documents(text.encode(), file)), {}) if text else None
    except UserError:
        return None


def _text_of(volume: Document, file: str, config_maps: list[Document]) -> str | None:
    items = volume.get("items") or ()
    key = next((item.get("key") for item in items if at(item).get("path") == file), file)
    texts = {
        str(at(config_map, "data").get(str(key), ""))
        for config_map in config_maps
        if at(config_map, "metadata").get("name") == volume.get("name")
    }
    # Helm values may not show their namespace. If ConfigMaps of this name differ, use none, since
    # the wrong template would give jobs the wrong size.
    return (texts.pop() or None) if len(texts) == 1 else None
