"""Configures a cluster's two telemetry agents: one on every node, and one for the whole cluster."""

from autoscaler.fleet import Fleet
from autoscaler.observability.collectors import layout, logs, scrapes, usage
from autoscaler.observability.collectors.pipelines import (
    Components,
    Config,
    Pipeline,
    assemble,
    literal,
    own_certificate,
)
from autoscaler.observability.collectors.settings import CollectorSettings, agent_ports

FLUSH_INTERVAL = "10s"

_GPU = "nvidia.com/"
_BATCH_BYTES = 2**20
_STORAGE = "file_storage"
_DISK = {
    _STORAGE: {
        "directory": layout.STATE_DIR,
        "max_size": 2 * layout.QUEUE_BYTES,  # per file, which needs room for more than the payloads
        "recreate": True,  # a node that lost power must not leave its agent crashing for ever
        "compaction": {"on_rebound": True, "directory": layout.STATE_DIR, "cleanup_on_start": True},
    }
}


def node_agent_config(fleet: Fleet, cluster: str, settings: CollectorSettings) -> Config:
    """The DaemonSet agent's configuration: node usage, runner pod usage and runner logs."""
    exporters = _central_exporter(fleet, cluster, settings)
    jobs = scrapes.kubelet_usage(watched_namespaces(fleet, cluster)), scrapes.kubelet_disks()
    pipelines = {"metrics": Pipeline(scrapes.receiver(*jobs), usage.node_processors(), exporters)}
    if settings.backends_for("logs") and (namespaces := fleet.namespaces(cluster)):
        files = logs.runner_receiver(namespaces, _STORAGE)
        pipelines["logs"] = Pipeline(files, logs.runner_processors(), exporters)
    return assemble(pipelines, _DISK)


def cluster_agent_config(fleet: Fleet, cluster: str, settings: CollectorSettings) -> Config:
    """The single-replica agent's configuration: ARC's metrics, GPU metrics and events."""
    exporters = _central_exporter(fleet, cluster, settings)
    jobs = [scrapes.arc_controller(fleet.clusters[cluster])]
    if offers_gpus(fleet, cluster):
        jobs.append(scrapes.dcgm_exporters())
    pipelines = {
        "metrics": Pipeline(scrapes.receiver(*jobs), usage.cluster_processors(), exporters)
    }
    if settings.backends_for("logs"):
        events = logs.events_receiver(watched_namespaces(fleet, cluster))
        pipelines["logs"] = Pipeline(events, logs.events_processors(), exporters)
    return assemble(pipelines, _DISK)


def watched_namespaces(fleet: Fleet, cluster: str) -> list[str]:
    """The namespaces whose pod usage and events are collected."""
    return sorted({*fleet.namespaces(cluster), fleet.clusters[cluster].arc.namespace})


def offers_gpus(fleet: Fleet, cluster: str) -> bool:
    pools = (fleet.pools[pool] for pool in fleet.clusters[cluster].pools)
    return any(resource.startswith(_GPU) for pool in pools for resource in pool.resources)


def _central_exporter(fleet: Fleet, cluster: str, settings: CollectorSettings) -> Components:
    queue = {
        "storage": _STORAGE,
        "sizer": "bytes",
        "queue_size": layout.QUEUE_BYTES,
        "num_consumers": 1,  # Prometheus wants each series in order
        # Batched on leaving the disk: a batch processor would hold data where a crash loses it.
        "batch": {
            "flush_timeout": FLUSH_INTERVAL,
            "min_size": _BATCH_BYTES // 2,
            "max_size": _BATCH_BYTES,
        },
    }
    exporter = {
        "endpoint": literal(settings.central_url(agent_ports(fleet, settings)[cluster])),
        "tls": {"ca_file": layout.TRUSTED_CENTRAL_COLLECTOR, **own_certificate()},
        "compression": "zstd",
        "sending_queue": queue,
        "retry_on_failure": {"max_elapsed_time": 0},  # the queue's size is the only bound
    }
    return {"otlp_http/centre": exporter}
