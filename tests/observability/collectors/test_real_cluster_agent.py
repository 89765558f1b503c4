"""A real cluster agent, which finds simulated exporters through a real API server."""

import pytest

from autoscaler.manifests.manifest import manifest
from autoscaler.observability.collectors import cluster_agent_config, layout
from autoscaler.sandbox.rig import free_port
from tests.support.collector import attributes, serving
from tests.support.control_plane import fresh_namespace, write_kubeconfig
from tests.support.fleets import GPU, make_fleet
from tests.support.programs import wait_for

pytestmark = pytest.mark.heavy

ARC_PAGE = b"""\
# TYPE controller_runtime_reconcile_errors_total counter
controller_runtime_reconcile_errors_total{controller="ephemeralrunner"} 4
# TYPE workqueue_depth gauge
workqueue_depth{controller="ephemeralrunner",name="ephemeralrunner",priority="0"} 2
workqueue_depth{controller="ephemeralrunner",name="ephemeralrunner",priority="-100"} 3
# TYPE go_goroutines gauge
go_goroutines 80
"""
DCGM_PAGE = b"""\
# TYPE DCGM_FI_DEV_GPU_UTIL gauge
DCGM_FI_DEV_GPU_UTIL{gpu="0",UUID="GPU-a",modelName="L4",namespace="ci-runners",pod="r-1"} 90
DCGM_FI_DEV_GPU_UTIL{gpu="0",UUID="GPU-a",modelName="L4",namespace="ci-runners",pod="r-2"} 90
DCGM_FI_DEV_GPU_UTIL{gpu="1",UUID="GPU-b",modelName="L4"} 0
# TYPE DCGM_FI_DEV_FB_USED gauge
DCGM_FI_DEV_FB_USED{gpu="0",UUID="GPU-a",modelName="L4",pod="r-1"} 2048
# TYPE DCGM_FI_DEV_XID_ERRORS gauge
DCGM_FI_DEV_XID_ERRORS{gpu="0",UUID="GPU-a",modelName="L4",err_code="79"} 79
# TYPE DCGM_FI_DEV_SM_CLOCK gauge
DCGM_FI_DEV_SM_CLOCK{gpu="0",UUID="GPU-a",modelName="L4"} 1980
"""


def keep_pipeline(config, signal, receivers):
    config["service"]["pipelines"] = {signal: config["service"]["pipelines"][signal]}
    config["service"]["pipelines"][signal]["receivers"] = list(receivers)
    return config | {"receivers": receivers}


def namespace_to_watch(plane):
    """With the rights that the manual lists, for the account `default/agent`."""
    name = fresh_namespace()
    plane.apply([manifest("v1", "Namespace", name)])
    wait_for(lambda: plane.items(name, "serviceaccounts"))  # without which no pod is admitted
    plane.kubectl("-n", name, "create", "role", "agent", "--verb=list,watch", "--resource=pods")
    binding = ["rolebinding", "agent", "--role=agent", "--serviceaccount=default:agent"]
    plane.kubectl("-n", name, "create", *binding)
    return name


def run_pod(plane, namespace, name, port, labels=None):
    ports = [{"name": "metrics", "containerPort": port}]
    spec = {"nodeName": "big", "containers": [{"name": "main", "image": "none", "ports": ports}]}
    plane.apply([manifest("v1", "Pod", name, namespace, labels=labels) | {"spec": spec}])
    status = {"status": {"phase": "Running", "podIP": "127.0.0.1"}}
    plane.call("PATCH", f"/api/v1/namespaces/{namespace}/pods/{name}/status", status)


def test_arcs_and_the_gpus_metrics_arrive_without_runners_names(live, plane):
    plane.apply([manifest("v1", "ServiceAccount", "agent", "default")])
    arc, gpus, elsewhere = (namespace_to_watch(plane) for _ in range(3))
    fleet = make_fleet(
        {"east": {"arc": {"namespace": arc}}, "West.1": {}},
        {"gpu": {"resources": {"cpu": 1, GPU: 1}}},
    )
    config = cluster_agent_config(fleet, "east", live.settings)
    scraper = config["receivers"]["prometheus"]
    user = {"token": plane.token_of("default", "agent")}
    kubeconfig = write_kubeconfig(live.folder / "kubeconfig", {"agent": (plane, user)})
    for job in scraper["config"]["scrape_configs"]:
        job["kubernetes_sd_configs"][0]["kubeconfig_file"] = kubeconfig
    config = keep_pipeline(config, "metrics", {"prometheus": scraper})
    agent = live.agent("cluster", config, {layout.DCGM_NAMESPACE_VARIABLE: gpus})

    with (
        serving(lambda *_: (200, ARC_PAGE)) as arc_port,
        serving(lambda *_: (200, DCGM_PAGE)) as dcgm_port,
        serving(lambda *_: (200, b'DCGM_FI_DEV_GPU_UTIL{gpu="9"} 1\n')) as decoy_port,
    ):
        run_pod(plane, arc, "arc-1", arc_port, {"app.kubernetes.io/part-of": "gha-rs-controller"})
        run_pod(plane, arc, "listener", decoy_port)
        run_pod(plane, gpus, "nvidia-dcgm-exporter-x1", dcgm_port)
        run_pod(plane, gpus, "gpu-operator", decoy_port)
        run_pod(plane, elsewhere, "dcgm-exporter", decoy_port)
        with agent.running():
            settled = "count_over_time(agent_scrape_up[5m]) > 2"
            wait_for(lambda: len(live.prometheus.query(settled)) >= 2, seconds=60)

    series = live.prometheus.query('{k8s_cluster_name="east", job="cluster-agent"}')
    shared = ("job", "k8s_cluster_name")
    assert {tuple(v for k, v in labels.items() if k not in shared): x for labels, x in series} == {
        ("controller_runtime_reconcile_errors_total", "ephemeralrunner", "arc-1"): 4,
        ("workqueue_depth", "ephemeralrunner", "ephemeralrunner", "arc-1"): 5,
        ("DCGM_FI_DEV_GPU_UTIL", "0", "big", "L4"): 90,
        ("DCGM_FI_DEV_GPU_UTIL", "1", "big", "L4"): 0,
        ("DCGM_FI_DEV_FB_USED", "0", "big", "L4"): 2048,
        ("DCGM_FI_DEV_XID_ERRORS", "0", "big", "L4"): 79,
        ("agent_scrape_up", "big", "arc-1", "arc"): 1,
        ("agent_scrape_up", "big", "dcgm"): 1,
    }


def event(reason):
    """As the `k8s_events` receiver makes one."""
    about = ("k8s.object.kind", "Pod"), ("k8s.object.name", "r-1"), ("k8s.object.uid", "1")
    details = ("k8s.event.reason", reason), ("k8s.namespace.name", "ci-runners")
    record = {"body": {"stringValue": f"it was {reason}"}, "attributes": attributes(*details)}
    return {"resource": {"attributes": attributes(*about)}, "scopeLogs": [{"logRecords": [record]}]}


def test_events_arrive_under_their_pods_name_without_the_routine_ones(live):
    port = free_port()
    stand_in = {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{port}"}}}}
    config = keep_pipeline(
        cluster_agent_config(live.fleet, "east", live.settings), "logs", stand_in
    )

    with live.agent("cluster", config, {}).running(), live.certificates.client(None) as client:
        events = {"resourceLogs": [event("Started"), event("Evicted")]}
        client.post(f"http://127.0.0.1:{port}/v1/logs", json=events).raise_for_status()
        [(text, resource, record)] = wait_for(live.backend.logs, seconds=30)

    assert text == "it was Evicted"
    assert record == {"k8s.event.reason": "Evicted", "k8s.pod.name": "r-1"}
    assert resource["service.name"] == "kubernetes-events"
    assert resource["k8s.namespace.name"] == "ci-runners"
