"""Configures the central collector, which forwards telemetry from the senders to the backends.

The Collector tells its processors a client's address and headers, but not its certificate. So each
sender has its own receiver that trusts only that sender, and the receiver identifies it.
"""

from autoscaler.fleet import Fleet
from autoscaler.fleet.names import kubernetes_name
from autoscaler.observability.collectors import ingest_filter, layout
from autoscaler.observability.collectors.pipelines import (
    Components,
    Config,
    Pipeline,
    assemble,
    listen_on,
    own_certificate,
    variable,
)
from autoscaler.observability.collectors.settings import Backend, CollectorSettings, agent_ports

_MAX_AGENT_REQUEST_BYTES = 4 * 2**20


def central_collector_config(fleet: Fleet, settings: CollectorSettings) -> Config:
    exporters = {signal: _exporters(settings, signal) for signal in ("metrics", "logs", "traces")}
    protocols = {
        "grpc": _listener(layout.AUTOSCALER_GRPC_PORT, layout.TRUSTED_AUTOSCALER),
        "http": _listener(layout.AUTOSCALER_HTTP_PORT, layout.TRUSTED_AUTOSCALER),
    }
    pipelines = {
        f"{signal}/autoscaler": Pipeline({"otlp/autoscaler": {"protocols": protocols}}, {}, out)
        for signal, out in exporters.items()
    }
    checks = {"metrics": ingest_filter.metric_filter(), "logs": ingest_filter.log_filter()}
    for name, port in agent_ports(fleet, settings).items():
        sender = f"cluster-{kubernetes_name(name)}"
        listener = _listener(port, layout.trusted_cluster(name))
        listener["max_request_body_size"] = _MAX_AGENT_REQUEST_BYTES
        receiver = {f"otlp/{sender}": {"protocols": {"http": listener}}}
        identity = {f"transform/{sender}": ingest_filter.identity(name, fleet.clusters[name])}
        for signal, check in checks.items():
            processors = {**check, **identity}
            pipelines[f"{signal}/{sender}"] = Pipeline(receiver, processors, exporters[signal])
    return assemble({name: each for name, each in pipelines.items() if each.exporters})


def _listener(port: int, trusted: str) -> Config:
    clients = {"client_ca_file": trusted, "client_ca_file_reload": True}
    return {"endpoint": listen_on(port), "tls": own_certificate() | clients}


def _exporters(settings: CollectorSettings, signal: str) -> Components:
    return dict(map(_exporter, settings.backends_for(signal)))


def _exporter(backend: Backend) -> tuple[str, Config]:
    """Configure a backend's exporter, without a queue or batching.

    The backend's answer goes straight to the sender, whose own queue retries. So the central
    collector loses nothing when it stops, and a refused batch affects only one cluster.
    """
    client = {
        "endpoint": variable(backend.url_variable),
        "headers": variable(backend.headers_variable, "[]"),
        "timeout": "10s",
    }
    off = {"enabled": False}
    if backend is not Backend.PROMETHEUS:
        return f"otlp_http/{backend}", client | {"sending_queue": off, "retry_on_failure": off}
    return "prometheus_remote_write", {
        "http": client,
        "translation_strategy": "UnderscoreEscapingWithSuffixes",
        # Leave out scope labels and target_info, which a direct scrape of the autoscaler lacks too.
        "disable_scope_info": True,
        "target_info": off,
        "remote_write_queue": off,
        "retry_on_failure": off,
    }
