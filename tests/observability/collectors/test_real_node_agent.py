"""A real node agent, from a simulated kubelet through a real central collector."""

import time
from datetime import UTC, datetime

import pytest

from autoscaler.observability.collectors import layout
from tests.support.programs import wait_for

pytestmark = pytest.mark.heavy

HERE = {"job": "cluster-agent", "k8s_cluster_name": "east", "k8s_node_name": "007"}


def print_in_pod(agent, namespace, pod, *lines):
    """As containerd writes them. `F` marks a whole line or its last part, and `P` any other."""
    uid = "0b7c2f0e-51f4-4a53-9d0e-6f1d2c3b4a59"
    file = agent.file(f"{layout.POD_LOGS_DIR}/{namespace}_{pod}_{uid}/runner/0.log")
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as log:
        log.writelines(f"{datetime.now(UTC):%FT%T.%f}000Z stdout {line}\n" for line in lines)


def texts(site):
    return [text for text, _, _ in site.backend.logs()]


def reads(site, expression, *values):
    return lambda: site.prometheus.values(expression) == pytest.approx(list(values))


def test_usage_arrives_by_node_and_namespace(live):
    live.kubelet.pods = {
        ("ci-runners", "runner-1"): (1.5, 1e9),
        ("ci-runners", "runner-2"): (2, 3e9),
        ("ci-runners-of-another-tenant", "web"): (1, 1e9),
    }

    with live.node_agent.running():
        wait_for(reads(live, "k8s_pod_cpu_usage", 3.5), seconds=30)
        wait_for(reads(live, "agent_scrape_up", 1, 1), seconds=30)
        series = live.prometheus.query('{__name__=~".+"}')

    assert all(labels.items() >= HERE.items() for labels, _ in series)
    found = {tuple(v for k, v in labels.items() if k not in HERE): x for labels, x in series}
    assert found == pytest.approx(
        {
            ("k8s_node_cpu_usage",): 6,
            ("k8s_node_memory_working_set_bytes",): 8e9,
            ("k8s_node_filesystem_available_bytes", "/dev/sda1"): 70e9,
            ("k8s_node_filesystem_available_bytes", "/dev/sdb"): 0,
            ("k8s_pod_cpu_usage", "ci-runners"): 3.5,
            ("k8s_pod_memory_working_set_bytes", "ci-runners"): 4e9,
            ("agent_scrape_up", "kubelet"): 1,
            ("agent_scrape_up", "cadvisor"): 1,
        }
    )


def test_series_stay_flat_as_runners_come_and_go(live):
    both = '{__name__=~"k8s_pod_.*"}'
    with live.node_agent.running():
        for size in (1, 2, 3):
            live.kubelet.pods = {("ci-runners", f"r-{size}-{n}"): (size, 1e9) for n in range(size)}
            wait_for(reads(live, both, size * size, size * 1e9), seconds=30)
        live.kubelet.pods = {}
        wait_for(reads(live, both, 0, 0), seconds=30)

    # The vendor gets points as they are sent, where Prometheus would hide a repeat.
    points = [
        (metric.name, str(point.attributes), point.time_unix_nano // 10**8)
        for request in live.backend.received("otlp", "metrics")
        for source in request.resource_metrics
        for scope in source.scope_metrics
        for metric in scope.metrics
        for point in metric.gauge.data_points
        if metric.name.startswith("k8s.pod.")
    ]
    assert len({(name, labels) for name, labels, _ in points}) == 2
    assert len(set(points)) == len(points)


def test_a_runners_log_arrives_with_its_pods_name(live):
    agent = live.node_agent
    print_in_pod(agent, "ci-runners-of-another-tenant", "web", "F private")
    warning = "[RUNNER 2026-03-04 12:00:00Z WARN Listener] slow"
    trace = "[WORKER 2026-03-04 12:00:00Z INFO JobRunner] a step"
    lines = f"F {trace}", "F ", f"F {warning}", "P Running job: ", "F build"
    print_in_pod(agent, "ci-runners", "cpu-east-1", *lines)

    with agent.running():
        wait_for(lambda: "Running job: build" in texts(live), seconds=30)
        print_in_pod(agent, "ci-runners", "cpu-east-1", "F done")
        wait_for(lambda: "done" in texts(live), seconds=30)

    assert texts(live) == [warning, "Running job: build", "done"]
    _, resource, record = live.backend.logs()[-1]
    assert record == {"k8s.pod.name": "cpu-east-1", "log.iostream": "stdout"}
    assert resource == {
        "service.name": "runner",
        "k8s.cluster.name": "east",
        "k8s.node.name": "007",
        "k8s.namespace.name": "ci-runners",
        "k8s.container.name": "runner",
        "cloud.provider": "aws",
        "cloud.region": live.region,
    }


def test_a_huge_line_arrives_in_pieces(live):
    pieces = [f"P {'x' * 16384}"] * 100
    print_in_pod(live.node_agent, "ci-runners", "loud", *pieces, "F end")

    with live.node_agent.running():
        wait_for(lambda: "".join(texts(live)).endswith("end"), seconds=30)

    assert sum(map(len, texts(live))) == 100 * 16384 + 3
    assert max(map(len, texts(live))) < 64 * 1024  # Loki refuses a line above 256 KB


def test_a_burst_of_logs_is_split_to_fit_the_central_collectors_limit(live):
    lines = [f"{number} {'x' * 8000}" for number in range(1500)]
    print_in_pod(live.node_agent, "ci-runners", "loud", *(f"F {line}" for line in lines))

    with live.node_agent.running():
        wait_for(lambda: len(texts(live)) >= len(lines), seconds=60)

    assert sorted(texts(live)) == sorted(lines)


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_the_disk_queue_outlasts_an_outage_and_a_restart(site, stop):
    agent = site.node_agent
    site.kubelet.pods = {("ci-runners", "gone"): (1, 5e9)}
    print_in_pod(agent, "ci-runners", "gone", "F during the outage")
    with agent.running():
        wait_for(lambda: agent.queued_bytes("logs") and agent.queued_bytes("metrics") > 2000)
        wait_for(lambda: "Will retry" in agent.log.read_text())
        time.sleep(0.5)  # for a batch of logs to be on its way, too
        getattr(agent.process, stop)()
        agent.process.wait()
    site.kubelet.pods = {}
    next(agent.file(layout.POD_LOGS_DIR).rglob("*.log")).unlink()

    with site.prometheus.running(), site.central.running(), agent.running():
        wait_for(reads(site, "k8s_pod_memory_working_set_bytes", 5e9), seconds=60)
        wait_for(lambda: texts(site), seconds=60)

    assert texts(site) == ["during the outage"]
