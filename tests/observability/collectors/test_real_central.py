"""Which senders a real central collector accepts, and how it filters their data."""

import shutil
import time

import httpx
import pytest

from autoscaler.observability.collectors import layout
from tests.support.collector import attributes
from tests.support.programs import wait_for

pytestmark = pytest.mark.heavy

SPELLINGS = [
    *("k8s.cluster.name", "k8s.cluster.name", "k8s_cluster_name", "k8s-cluster.name", "cluster"),
    *("cloud.provider", "cloud_provider", "cloud.region", "job", "instance", "__name__"),
    *("service.name", "service.name", "service_name", "service.namespace", "service.instance.id"),
]
FORGED = attributes(*((key, "forged") for key in SPELLINGS))
SCOPE = {"name": "forged", "version": "forged", "attributes": FORGED}
NODE = attributes(("k8s.node.name", "n1"))


def point(labels=NODE, ahead=0, **fields):
    at = time.time_ns() + ahead * 10**9
    return {"asDouble": 1, "timeUnixNano": str(at), "attributes": labels, **fields}


def gauge(name, *points, **fields):
    return {"name": name, "gauge": {"dataPoints": points or [point()]}, **fields}


def metrics(*items):
    scopes = [{"scope": SCOPE, "metrics": items}]
    return {"resourceMetrics": [{"resource": {"attributes": FORGED}, "scopeMetrics": scopes}]}


def logs(**record):
    scopes = [{"scope": SCOPE, "logRecords": [{"body": {"stringValue": "hello"}, **record}]}]
    return {"resourceLogs": [{"resource": {"attributes": FORGED}, "scopeLogs": scopes}]}


def admitted(site, to, holding):
    try:
        return site.send("logs", logs(), to, holding).is_success
    except httpx.TransportError:
        return False


def test_each_port_admits_its_own_certificate_and_no_other(live):
    holders = [None, "centre", "autoscaler", "cluster-east", "cluster-West.1"]

    pairs = {(to, who) for to in live.ports for who in holders if admitted(live, to, who)}

    assert pairs == {
        ("autoscaler", "autoscaler"),
        ("east", "cluster-east"),
        ("West.1", "cluster-West.1"),
    }
    assert len(live.backend.received("loki", "logs")) == 3


def test_a_trusted_certificate_is_replaced_without_a_restart(live):
    trusted = live.central.file(layout.trusted_cluster("east"))

    shutil.copy(live.certificates.pair("cluster-West.1")[0], trusted)

    wait_for(lambda: admitted(live, "east", "cluster-West.1"), seconds=30)
    assert not admitted(live, "east", "cluster-east")


def test_what_a_clusters_authority_signs_is_admitted_on_that_clusters_port_only(live):
    live.certificates.issue("child", signer="cluster-east")

    assert [to for to in live.ports if admitted(live, to, "child")] == ["east"]


def test_forged_identity_on_metrics_is_overwritten(live):
    pod = attributes(("k8s.pod.name", "forged"))
    extras = {"unit": "forged", "description": "forged", "metadata": FORGED}
    payload = metrics(gauge("k8s.node.cpu.usage", point(FORGED + NODE + pod), **extras))

    live.send("metrics", payload, "West.1", "cluster-West.1").raise_for_status()

    labels = {"k8s_cluster_name": "West.1", "k8s_node_name": "n1", "job": "cluster-agent"}
    assert live.prometheus.query('{__name__=~".+"}') == [
        ({"__name__": "k8s_node_cpu_usage", **labels}, 1)
    ]
    [at_the_vendor] = live.backend.received("otlp", "metrics")
    assert "forged" not in str(at_the_vendor)


def test_forged_identity_on_logs_is_overwritten(live):
    payload = logs(attributes=FORGED, traceId="ab" * 16, spanId="cd" * 8)

    live.send("logs", payload, "east", "cluster-east").raise_for_status()

    identity = {"k8s.cluster.name": "east", "cloud.provider": "aws", "cloud.region": live.region}
    assert live.backend.logs() == [("hello", {"service.name": "runner", **identity}, {})]
    [request] = live.backend.received("loki", "logs")
    assert "forged" not in str(request)
    record = request.resource_logs[0].scope_logs[0].log_records[0]
    assert (record.trace_id, record.span_id) == (b"", b"")


def test_an_agent_may_send_only_the_expected_metrics(live):
    names = [
        "autoscaler.leader",
        "autoscaler_leader",
        "cicd.worker.count",
        "up",
        "workqueue_depth2",
    ]
    counter = {"dataPoints": [point()], "isMonotonic": True, "aggregationTemporality": 2}
    payload = metrics(
        *map(gauge, names),
        {"name": "k8s.pod.cpu.usage", "sum": counter},
        gauge("DCGM_FI_DEV_FB_USED", point(exemplars=[{"filteredAttributes": FORGED}])),
        gauge("k8s.node.cpu.usage", point(ahead=86400)),
        gauge("k8s.node.memory.working_set"),
    )

    live.send("metrics", payload, "east", "cluster-east").raise_for_status()

    [request] = live.backend.received("otlp", "metrics")
    passed = [metric.name for metric in request.resource_metrics[0].scope_metrics[0].metrics]
    assert passed == ["k8s.node.memory.working_set"]


def test_an_agent_may_not_send_traces(live):
    assert live.send("traces", {}, "east", "cluster-east").status_code == 404
    assert live.send("traces", {}, "autoscaler", "autoscaler").status_code == 200


def test_a_backends_outage_tells_the_sender_to_try_again(site):
    with site.central.running():
        without_prometheus = site.send(
            "metrics", metrics(gauge("k8s.node.cpu.usage")), "east", "cluster-east"
        )
        site.backend.down = True
        without_loki = site.send("logs", logs(), "east", "cluster-east")

    assert (without_prometheus.status_code, without_loki.status_code) == (503, 503)


def test_headers_go_to_their_own_backend_only(live):
    live.send("logs", logs(), "autoscaler", "autoscaler").raise_for_status()

    keys = {to: headers["Authorization"] for to, _, headers, _ in live.backend.requests}
    assert keys == {"otlp": "Bearer KEY", "loki": None}
