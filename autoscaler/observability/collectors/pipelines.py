"""Assembles a collector's configuration from its pipelines and the settings common to all."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from autoscaler.observability.collectors import layout

Config = dict[str, Any]
Components = Mapping[str, Config]

_MEMORY_LIMITER = {
    "memory_limiter": {"check_interval": "1s", "limit_percentage": 80, "spike_limit_percentage": 20}
}


@dataclass(frozen=True)
class Pipeline:
    """The receivers, processors and exporters of one Collector pipeline."""

    receivers: Components
    processors: Components
    """The processors, in the order in which they run."""
    exporters: Components


def assemble(pipelines: Mapping[str, Pipeline], extensions: Components | None = None) -> Config:
    extensions = {"health_check": {"endpoint": listen_on(layout.HEALTH_PORT)}, **(extensions or {})}
    config: Config = {"receivers": {}, "processors": {}, "exporters": {}}
    wiring = {}
    for name, pipeline in pipelines.items():
        parts = {
            "receivers": pipeline.receivers,
            "processors": {**_MEMORY_LIMITER, **pipeline.processors},
            "exporters": pipeline.exporters,
        }
        for kind, components in parts.items():
            config[kind] |= components
        wiring[name] = {kind: list(components) for kind, components in parts.items()}
    own_metrics = {"host": _listen_host(), "port": layout.OWN_METRICS_PORT}
    service = {
        "extensions": list(extensions),
        "pipelines": wiring,
        "telemetry": {
            "metrics": {"readers": [{"pull": {"exporter": {"prometheus": own_metrics}}}]}
        },
    }
    return config | {"extensions": extensions, "service": service}


def variable(name: str, default: str | None = None) -> str:
    return f"${{env:{name}}}" if default is None else f"${{env:{name}:-{default}}}"


def literal(text: str) -> str:
    """Escape text so that the Collector expands no `${...}` in it."""
    return text.replace("$", "$$")


def listen_on(port: int) -> str:
    """A listen address. The host is in brackets, which IPv6 needs and Go accepts for IPv4 too."""
    return f"[{_listen_host()}]:{port}"


def own_certificate() -> Config:
    return {
        "cert_file": layout.CERTIFICATE,
        "key_file": layout.KEY,
        "min_version": "1.3",
        "reload_interval": "1m",
    }


def _listen_host() -> str:
    return variable(layout.LISTEN_IP_VARIABLE, "127.0.0.1")
