"""Configures the agents' scrapes of the kubelets, ARC's controller and the DCGM exporters."""

from collections.abc import Iterable

from autoscaler.fleet import Cluster
from autoscaler.observability.collectors import layout
from autoscaler.observability.collectors.allowed_signals import ARC_METRICS, GPU_METRICS, NODE_DISK
from autoscaler.observability.collectors.pipelines import Components, Config, variable

INTERVAL = "30s"
ARC_JOB = "arc"
NODE_CPU_SECONDS = "node_cpu_usage_seconds_total"
NODE_MEMORY_BYTES = "node_memory_working_set_bytes"
POD_CPU_SECONDS = "pod_cpu_usage_seconds_total"
POD_MEMORY_BYTES = "pod_memory_working_set_bytes"
DISK_PARTS = NODE_DISK.name.replace(".", "_")
"""Each disk's size and use under one name, told apart by `part`, so that they can be summed."""

_POD = "__meta_kubernetes_pod"


def receiver(*jobs: Config) -> Components:
    timing = {"scrape_interval": INTERVAL}
    return {"prometheus": {"config": {"global": timing, "scrape_configs": list(jobs)}}}


def kubelet_usage(namespaces: Iterable[str]) -> Config:
    """Scrape the usage of the node, and of pods in these namespaces.

    Other pods are not ours to monitor, especially on a donated cluster.
    """
    pods = f"({POD_CPU_SECONDS}|{POD_MEMORY_BYTES});({'|'.join(namespaces)})"
    wanted = _keep(f"({NODE_CPU_SECONDS}|{NODE_MEMORY_BYTES});|{pods}", "__name__", "namespace")
    # The kubelet timestamps its samples, and by default such a series gets no staleness marker.
    return _kubelet("kubelet", "/metrics/resource", wanted) | {"track_timestamps_staleness": True}


def kubelet_disks() -> Config:
    parts = "container_fs_(limit|usage)_bytes"
    return _kubelet(
        "cadvisor",
        "/metrics/cadvisor",
        _keep(f"{parts};/;/dev/.+", "__name__", "id", "device"),
        {"action": "drop", "source_labels": ["device"], "regex": "/dev/shm"},
        {"source_labels": ["__name__"], "regex": parts, "target_label": "part"},
        {"target_label": "__name__", "replacement": DISK_PARTS},
    ) | {"honor_timestamps": False}


def arc_controller(cluster: Cluster) -> Config:
    names = [metric.name for metric in ARC_METRICS]
    is_arc = _keep("gha-rs-controller", f"{_POD}_label_app_kubernetes_io_part_of")
    return _pods(ARC_JOB, cluster.arc.namespace, is_arc, names)


def dcgm_exporters() -> Config:
    """Scrape the DCGM exporters in one namespace only.

    Elsewhere, a job that can create pods could name one like an exporter.
    """
    namespace = variable(layout.DCGM_NAMESPACE_VARIABLE, layout.DEFAULT_DCGM_NAMESPACE)
    names = [metric.name for metric in GPU_METRICS]
    return _pods("dcgm", namespace, _keep(".*dcgm-exporter.*", f"{_POD}_name"), names)


def _kubelet(job: str, path: str, *relabelling: Config) -> Config:
    return {
        "job_name": job,
        "scheme": "https",
        "metrics_path": path,
        "static_configs": [{"targets": [variable(layout.KUBELET_ADDRESS_VARIABLE)]}],
        "authorization": {"credentials_file": f"{layout.SERVICE_ACCOUNT_DIR}/token"},
        "tls_config": {
            "ca_file": f"{layout.SERVICE_ACCOUNT_DIR}/ca.crt",
            "insecure_skip_verify": variable(layout.KUBELET_UNVERIFIED_VARIABLE, "false"),
        },
        "metric_relabel_configs": list(relabelling),
    }


def _pods(job: str, namespace: str, choice: Config, metrics: Iterable[str]) -> Config:
    serving = _keep("Running;metrics", f"{_POD}_phase", f"{_POD}_container_port_name")
    return {
        "job_name": job,
        "kubernetes_sd_configs": [{"role": "pod", "namespaces": {"names": [namespace]}}],
        "relabel_configs": [choice, serving],
        "metric_relabel_configs": [_keep("|".join(metrics), "__name__")],
    }


def _keep(pattern: str, *labels: str) -> Config:
    """A relabel rule that keeps what fully matches the labels' values, joined by semicolons."""
    return {"action": "keep", "source_labels": list(labels), "regex": pattern}
