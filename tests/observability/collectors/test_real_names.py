"""The autoscaler's telemetry through a real central collector, under the catalogue's names."""

import time

import pytest

from autoscaler.observability.collectors import layout
from autoscaler.telemetry.catalogue import METRICS, MetricKind, MetricScope
from tests.support.collector import HOST, attributes
from tests.support.processes import autoscaler

pytestmark = pytest.mark.heavy


def expected_labels():
    """By the name of each series in Prometheus."""
    expected = {}
    for metric in METRICS:
        labels = {"job", *metric.labels, *["instance"] * (metric.scope is MetricScope.REPLICA)}
        name = metric.prometheus_name
        if metric.kind is MetricKind.HISTOGRAM:
            expected[f"{name}_bucket"] = labels | {"le"}
            expected |= {f"{name}_sum": labels, f"{name}_count": labels}
        else:
            expected[name] = labels
    return expected


def stored_labels(site):
    stored = {}
    for labels, _ in site.prometheus.query('{__name__=~".+"}'):
        assert labels["job"] == "autoscaler"
        stored.setdefault(labels.pop("__name__"), set()).update(labels)
    return stored


def one_point_of(metric):
    labels = attributes(*((name, "x") for name in metric.attributes))
    point = {"timeUnixNano": str(time.time_ns()), "attributes": labels}
    spread = {"count": 1, "sum": 1, "explicitBounds": [1], "bucketCounts": [1, 0]}
    number, cumulative = {"dataPoints": [point | {"asDouble": 1}]}, {"aggregationTemporality": 2}
    data = {
        MetricKind.GAUGE: {"gauge": number},
        MetricKind.COUNTER: {"sum": number | cumulative | {"isMonotonic": True}},
        MetricKind.HISTOGRAM: {"histogram": {"dataPoints": [point | spread]} | cumulative},
    }
    return {"name": metric.name, "unit": metric.unit, **data[metric.kind]}


def test_every_metric_has_the_catalogues_name_and_labels(live):
    """A demo leaves some without a series, so these points are made up."""
    service = ("service.name", "autoscaler")
    resources = {
        MetricScope.FLEET: [service],
        MetricScope.REPLICA: [service, ("service.instance.id", "one")],
    }
    sources = [
        {
            "resource": {"attributes": attributes(*resource)},
            "scopeMetrics": [
                {
                    "scope": {"name": "autoscaler", "version": "1"},
                    "metrics": [one_point_of(each) for each in METRICS if each.scope is scope],
                }
            ],
        }
        for scope, resource in resources.items()
    ]

    live.send(
        "metrics", {"resourceMetrics": sources}, "autoscaler", "autoscaler"
    ).raise_for_status()

    assert stored_labels(live) == expected_labels()


@pytest.mark.parametrize(
    ("protocol", "port"),
    [("http/protobuf", layout.AUTOSCALER_HTTP_PORT), ("grpc", layout.AUTOSCALER_GRPC_PORT)],
)
def test_the_demo_reaches_every_backend(live, protocol, port):
    certificate, key = live.certificates.pair("autoscaler")
    settings = {
        "ENDPOINT": f"https://{HOST}:{live.central.ports[port]}",
        "PROTOCOL": protocol,
        "CERTIFICATE": live.certificates.pair("centre")[0],
        "CLIENT_CERTIFICATE": certificate,
        "CLIENT_KEY": key,
    }
    env = {f"OTEL_EXPORTER_OTLP_{name}": str(value) for name, value in settings.items()}
    env |= {"REQUESTS_CA_BUNDLE": "", "CURL_CA_BUNDLE": ""}  # these would win over the certificate

    done = autoscaler("demo", "--jobs", 30, env=env | {"OTEL_METRIC_EXPORT_INTERVAL": "1000"})

    assert done.returncode == 0, done.stderr
    stored, expected = stored_labels(live), expected_labels()
    assert {name: extra for name in stored if (extra := stored[name] - expected[name])} == {}
    for name in (
        "cicd_worker_count",
        "autoscaler_job_duration_seconds_bucket",
        "autoscaler_leader",
    ):
        assert stored[name] == expected[name]
    assert len(stored) > len(expected) * 0.75
    assert {resource["service.name"] for _, resource, _ in live.backend.logs()} == {"autoscaler"}
    assert live.backend.received("tempo", "traces")
    assert live.backend.received("otlp", "traces")
