"""The central collector's address, its port for each cluster, and its backends."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import count
from typing import Self
from urllib.parse import urlsplit

from autoscaler.errors import UserError
from autoscaler.fleet import Fleet
from autoscaler.observability.collectors.layout import AGENT_PORTS


class Backend(StrEnum):
    """A telemetry backend to which the central collector can send data."""

    PROMETHEUS = "prometheus"
    LOKI = "loki"
    TEMPO = "tempo"
    OTLP = "otlp"

    @property
    def url_variable(self) -> str:
        return f"{self.name}_URL"

    @property
    def headers_variable(self) -> str:
        return f"{self.name}_HEADERS"


_NO_HOST = "collector.invalid"
_OWN_BACKEND = {"metrics": Backend.PROMETHEUS, "logs": Backend.LOKI, "traces": Backend.TEMPO}


@dataclass(frozen=True)
class CollectorSettings:
    """The settings from the fleet file that the collectors' configurations depend on."""

    central_host: str
    """The central collector's name or IP address, as clusters reach it and its certificate has
    it."""
    backends: frozenset[Backend] = frozenset(_OWN_BACKEND.values())
    ports: Mapping[str, int] = field(default_factory=dict)
    """Explicit ports by cluster, which override the ports derived from the clusters' names."""

    @classmethod
    def of(cls, fleet: Fleet) -> Self:
        ports = {
            name: cluster.telemetry_port
            for name, cluster in fleet.clusters.items()
            if cluster.telemetry_port is not None
        }
        return cls(
            _host(fleet) or _NO_HOST, frozenset(map(Backend, fleet.monitoring.backends)), ports
        )

    def backends_for(self, signal: str) -> list[Backend]:
        return [each for each in (_OWN_BACKEND[signal], Backend.OTLP) if each in self.backends]

    def central_url(self, port: int) -> str:
        host = f"[{self.central_host}]" if ":" in self.central_host else self.central_host
        return f"https://{host}:{port}"


def collector_notes(fleet: Fleet) -> list[str]:
    if _host(fleet):
        return []
    return [f"the agents send to {_NO_HOST}. Set monitoring.collector_host or hub.url"]


def _host(fleet: Fleet) -> str | None:
    hubs_own = urlsplit(fleet.hub.url).hostname if fleet.hub else None
    return fleet.monitoring.collector_host or hubs_own


def agent_ports(fleet: Fleet, settings: CollectorSettings) -> dict[str, int]:
    """The central collector's port for each cluster.

    A port is derived from the cluster's name, so it changes only if another cluster gets the same
    one.
    """
    owners: dict[int, str] = {}
    for name, port in settings.ports.items():
        if not AGENT_PORTS.start <= port <= 65535:
            raise UserError(
                f"clusters.{name}.telemetry_port is {port}. Use {AGENT_PORTS.start} to 65535."
            )
        if owners.setdefault(port, name) != name:
            raise UserError(
                f"clusters {owners[port]} and {name} have the same telemetry_port. Change one."
            )
    others = sorted(fleet.clusters.keys() - settings.ports.keys())
    # Resolve collisions, which two in five fleets of 100 clusters have.
    for name in [name for name in others if owners.setdefault(_port_from(name), name) != name]:
        owners[next(port for port in count(_port_from(name)) if port not in owners)] = name
    return dict(sorted((name, port) for port, name in owners.items()))


def _port_from(name: str) -> int:
    return AGENT_PORTS[int.from_bytes(hashlib.sha256(name.encode()).digest()) % len(AGENT_PORTS)]
