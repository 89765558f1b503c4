"""Configures how the agents collect runner pods' logs and Kubernetes events."""

from collections.abc import Iterable

from autoscaler.observability.collectors import layout
from autoscaler.observability.collectors.allowed_signals import (
    EVENT_REASON,
    LOG_ATTRIBUTES,
    LOG_RESOURCE,
    NAMESPACE,
    NODE,
    OBJECT_KIND,
    OBJECT_NAME,
    POD,
)
from autoscaler.observability.collectors.ottl import group, keep_only, text, texts
from autoscaler.observability.collectors.pipelines import Components, Config, variable

MAX_LINE_BYTES = 16 * 1024

_RUNNER_TRACE = r"^\[(RUNNER|WORKER) [0-9: Z-]+ (INFO|VERB) "
_ROUTINE_EVENTS = ("Scheduled", "Created", "Started")


def runner_receiver(namespaces: Iterable[str], storage: str) -> Components:
    files = {
        # Namespaces contain no underscore, so this pattern cannot match a longer namespace's name.
        "include": [f"{layout.POD_LOGS_DIR}/{namespace}_*/*/*.log" for namespace in namespaces],
        "start_at": "beginning",  # a new node's first runner may start before its agent
        "storage": storage,
        "include_file_path": True,
        "preserve_trailing_whitespaces": True,  # the runtime may split a line at a space
        # Room for the runtime's partial lines, with their prefix.
        "max_log_size": 2 * MAX_LINE_BYTES,
        "retry_on_failure": {"enabled": True, "max_elapsed_time": 0},
        "operators": [{"type": "container", "max_log_size": MAX_LINE_BYTES}],
    }
    return {"file_log": files}


def runner_processors() -> Components:
    node = f'set(resource.attributes["{NODE}"], "{variable(layout.NODE_NAME_VARIABLE)}")'
    noise = [f"IsMatch(log.body, {text(pattern)})" for pattern in (r"^\s*\z", _RUNNER_TRACE)]
    return {
        "filter/noise": {"log_conditions": noise},
        "transform/runners": {"log_statements": [group("resource", node), *_trimmed()]},
    }


def events_receiver(namespaces: Iterable[str]) -> Components:
    return {"k8s_events": {"auth_type": "serviceAccount", "namespaces": list(namespaces)}}


def events_processors() -> Components:
    routine = f'ContainsValue({texts(_ROUTINE_EVENTS)}, log.attributes["{EVENT_REASON}"])'
    # Depending on its version, the receiver puts the namespace on the record or on the resource.
    namespace = f'log.attributes["{NAMESPACE}"]'
    like_runner_logs = group(
        "log",
        f'set(resource.attributes["{NAMESPACE}"], {namespace}) where {namespace} != nil',
        f'set(resource.attributes["{POD}"], resource.attributes["{OBJECT_NAME}"])'
        f' where resource.attributes["{OBJECT_KIND}"] == "Pod"',
    )
    return {
        "filter/routine": {"log_conditions": [routine]},
        "transform/events": {"log_statements": [like_runner_logs, *_trimmed()]},
    }


def _trimmed() -> list[Config]:
    return [
        group("resource", keep_only("resource.attributes", LOG_RESOURCE)),
        group("log", keep_only("log.attributes", LOG_ATTRIBUTES)),
    ]
