"""Processors that turn scraped samples into the allowed metrics, with no series per pod."""

from collections.abc import Iterable

from autoscaler.observability.collectors import layout, scrapes
from autoscaler.observability.collectors.allowed_signals import (
    ARC_METRICS,
    GPU_METRICS,
    KUBELET_METRICS,
    NAMESPACE,
    NODE,
    NODE_CPU,
    NODE_DISK,
    NODE_MEMORY,
    POD,
    POD_CPU,
    POD_MEMORY,
    SCRAPE_UP,
    AgentMetric,
)
from autoscaler.observability.collectors.ottl import group, keep_only, text, texts
from autoscaler.observability.collectors.pipelines import Components, Config, variable

_MIN_DISK_BYTES = 5 * 10**9
_ENDED = "datapoint.flags == FLAG_NO_RECORDED_VALUE"
_NO_CPU = "no_cpu"
_RENAMED = {
    scrapes.NODE_CPU_SECONDS: NODE_CPU,
    scrapes.NODE_MEMORY_BYTES: NODE_MEMORY,
    scrapes.POD_CPU_SECONDS: POD_CPU,
    scrapes.POD_MEMORY_BYTES: POD_MEMORY,
    scrapes.DISK_PARTS: NODE_DISK,
    _NO_CPU: POD_CPU,
}


def node_processors() -> Components:
    counters = [scrapes.NODE_CPU_SECONDS, scrapes.POD_CPU_SECONDS]
    node = variable(layout.NODE_NAME_VARIABLE)
    attributes = group(
        "datapoint",
        f'set(datapoint.attributes["{NODE}"], "{node}")',
        _copy('datapoint.attributes["namespace"]', NAMESPACE),
    )
    names = group("metric", *(_rename(old, new) for old, new in _RENAMED.items()))
    return {
        # Rates come first: a sum of pods' counters would fall whenever one of them ended.
        "cumulative_to_delta": {
            "include": {"match_type": "strict", "metrics": counters},
            "initial_value": "drop",
            "max_staleness": "5m",
        },
        "delta_to_rate": {"metrics": counters},
        "transform/kubelet": {
            "metric_statements": [*_zeroes_for_ended_pods(), _disk_parts(), attributes, names]
        },
        "groupbyattrs": {},  # with no keys, it joins metrics that have the same name
        **_merged(KUBELET_METRICS),
        "filter/small-disks": {
            "metric_conditions": [f"{_is(NODE_DISK.name)} and datapoint.value_double < 0.0"]
        },
    }


def cluster_processors() -> Components:
    of_arc = f'resource.attributes["service.name"] == {text(scrapes.ARC_JOB)}'
    attributes = group(
        "datapoint",
        _copy(f'resource.attributes["{NODE}"]', NODE),
        f"{_copy(f'resource.attributes[{text(POD)}]', 'replica')} and {of_arc}",
    )
    return {
        "transform/targets": {"metric_statements": [attributes]},
        **_merged((*ARC_METRICS, *GPU_METRICS)),
    }


def _zeroes_for_ended_pods() -> list[Config]:
    """Report zero usage for pods that have ended.

    Otherwise Prometheus would show a namespace's last usage for five minutes after its last pod.
    The end of a counter gives no rate, so CPU takes its zeroes from a copy of the memory metric.
    """
    memory = _is(scrapes.POD_MEMORY_BYTES)
    return [
        group(
            "datapoint",
            f"set(datapoint.value_double, 0.0) where {memory} and {_ENDED}",
            f"set(datapoint.flags, FLAG_NONE) where {memory}",
        ),
        group("metric", f"copy_metric(name={text(_NO_CPU)}) where {memory}"),
        group("datapoint", f"set(datapoint.value_double, 0.0) where {_is(_NO_CPU)}"),
    ]


def _disk_parts() -> Config:
    """Negate each disk's usage, so that summing it with the size gives the free space.

    Boot partitions are made to come out negative, and are dropped later.
    """
    part = f'{_is(scrapes.DISK_PARTS)} and datapoint.attributes["part"]'
    small = f"datapoint.value_double < {_MIN_DISK_BYTES}.0"
    return group(
        "datapoint",
        f'set(datapoint.value_double, 0.0 - datapoint.value_double) where {part} == "usage"',
        f'set(datapoint.value_double, -1.0) where {part} == "limit" and {small}',
    )


def _merged(metrics: Iterable[AgentMetric]) -> Components:
    """Aggregate each metric over its dropped attributes.

    Each scrape is one batch and holds all of a series' parts, so no sample is sent twice.
    """
    metrics = (*metrics, SCRAPE_UP)
    wanted = texts(["up", *(metric.name for metric in metrics if metric is not SCRAPE_UP)])
    merges = (
        f"aggregate_on_attributes({text(each.merge)}, {texts(each.attributes)})"
        f" where {_is(each.name)}"
        for each in metrics
    )
    statements = [
        group(
            "datapoint",
            _copy('resource.attributes["service.name"]', "source"),
            "set(datapoint.time_unix_nano, 0)",  # only points of the same time are merged
        ),
        group("metric", _rename("up", SCRAPE_UP), *merges, 'set(metric.description, "")'),
        group("datapoint", "set(datapoint.time, Now())"),
        group("resource", keep_only("resource.attributes")),
    ]
    return {
        "filter/wanted": {
            "metric_conditions": [f"not ContainsValue({wanted}, metric.name)", _ENDED]
        },
        "transform/merge": {"metric_statements": statements},
    }


def _is(name: str) -> str:
    return f"metric.name == {text(name)}"


def _rename(old: str, new: AgentMetric) -> str:
    return f"set(metric.name, {text(new.name)}) where {_is(old)}"


def _copy(source: str, attribute: str) -> str:
    return f"set(datapoint.attributes[{text(attribute)}], {source}) where {source} != nil"
