"""Filters what agents send to the central collector, and labels it with the true sender.

Only the allowed signals pass, and an agent's claims about its own identity are discarded.
Attributes are filtered by an allow list, not a deny list: many spellings collapse to the same label
in Prometheus and Loki, and a key that is sent twice would survive being overwritten once.
"""

from autoscaler.fleet import Cluster
from autoscaler.observability.collectors.allowed_signals import (
    AGENT_METRICS,
    EVENTS_SERVICE,
    LOG_ATTRIBUTES,
    LOG_RESOURCE,
    METRICS_SERVICE,
    OBJECT_KIND,
    POD,
    RUNNER_SERVICE,
)
from autoscaler.observability.collectors.ottl import group, keep_only, put, text, texts
from autoscaler.observability.collectors.pipelines import Components, Config

CLUSTER = "k8s.cluster.name"

_MAX_VALUE = 253  # the maximum length of a Kubernetes name
_FAIL_CLOSED = {"error_mode": "propagate"}
_NO_SCOPE = group(
    "scope", keep_only("scope.attributes"), 'set(scope.name, "")', 'set(scope.version, "")'
)


def metric_filter() -> Components:
    gauges = texts(metric.name for metric in AGENT_METRICS if not metric.counter)
    counters = texts(metric.name for metric in AGENT_METRICS if metric.counter)
    known = (
        f"(metric.type == METRIC_DATA_TYPE_GAUGE and ContainsValue({gauges}, metric.name))"
        f" or (metric.type == METRIC_DATA_TYPE_SUM and ContainsValue({counters}, metric.name))"
    )
    refused = [
        f"not ({known})",
        # One sample from the future makes Prometheus refuse everyone's current samples as too old.
        'datapoint.time > Now() + Duration("10m")',
        "Len(datapoint.exemplars) > 0",  # they carry labels of their own
    ]
    named = {f"metric.name == {text(metric.name)}": metric for metric in AGENT_METRICS}
    statements = [
        group(
            "resource",
            keep_only("resource.attributes"),
            put("resource.attributes", "service.name", METRICS_SERVICE),
        ),
        _NO_SCOPE,
        group(
            "metric",
            keep_only("metric.metadata"),
            'set(metric.description, "")',
            # The unit becomes part of the name in Prometheus.
            *(f"set(metric.unit, {text(m.unit)}) where {it}" for it, m in named.items()),
        ),
        group(
            "datapoint",
            *(
                f"{keep_only('datapoint.attributes', metric.attributes)} where {it}"
                for it, metric in named.items()
            ),
            f"truncate_all(datapoint.attributes, {_MAX_VALUE})",
        ),
    ]
    return {
        "filter/agent-metrics": _FAIL_CLOSED | {"metric_conditions": refused},
        "transform/agent-metrics": _FAIL_CLOSED | {"metric_statements": statements},
    }


def log_filter() -> Components:
    pod = f'resource.attributes["{POD}"]'
    statements = [
        group(
            "resource",
            keep_only("resource.attributes", LOG_RESOURCE),
            f"truncate_all(resource.attributes, {_MAX_VALUE})",
            put("resource.attributes", "service.name", RUNNER_SERVICE),
            f"{put('resource.attributes', 'service.name', EVENTS_SERVICE)}"
            f' where resource.attributes["{OBJECT_KIND}"] != nil',
        ),
        _NO_SCOPE,
        group(
            "log",
            keep_only("log.attributes", LOG_ATTRIBUTES),
            # With trace ids, an agent's line could appear among the autoscaler's own logs for a
            # job.
            f"set(log.trace_id, TraceID(0x{'00' * 16}))",
            f"set(log.span_id, SpanID(0x{'00' * 8}))",
            # Loki indexes a resource's pod name, which would make a stream of every runner.
            f'set(log.attributes["{POD}"], {pod}) where {pod} != nil',
        ),
        group("resource", f'delete_key(resource.attributes, "{POD}")'),
    ]
    return {"transform/agent-logs": _FAIL_CLOSED | {"log_statements": statements}}


def identity(name: str, cluster: Cluster) -> Config:
    """A transform processor that labels data with the cluster whose receiver it came through."""
    facts = {CLUSTER: name, "cloud.provider": cluster.provider, "cloud.region": cluster.region}
    resource = group(
        "resource", *(put("resource.attributes", k, value) for k, value in facts.items() if value)
    )
    # Only a data point's attributes become labels in Prometheus.
    points = group("datapoint", put("datapoint.attributes", CLUSTER, name))
    return _FAIL_CLOSED | {"metric_statements": [resource, points], "log_statements": [resource]}
