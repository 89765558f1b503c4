"""Renders the central collector's Deployment and Services, with a port for each cluster."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from autoscaler.fleet import Fleet
from autoscaler.fleet.overrides import overridden
from autoscaler.gitops.hub.objects import HubWave, config_map
from autoscaler.gitops.hub.stack import write_url
from autoscaler.gitops.parts import Part
from autoscaler.gitops.secrets import fetched_secret
from autoscaler.manifests.manifest import Manifest, manifest
from autoscaler.manifests.yaml_text import to_yaml
from autoscaler.observability.collectors import (
    Backend,
    CollectorSettings,
    agent_ports,
    central_collector_config,
    layout,
)

_NAME = "collector"
_SELECTOR = {"app.kubernetes.io/name": "autoscaler-collector"}
_TLS_SECRET, _TRUST_SECRET = "collector-tls", "collector-trust"
_BACKENDS_SECRET = "collector-backends"
_CONFIG_DIR = "/etc/otelcol/config"
_USER = 10001
_INNER_PORTS = {
    "otlp-grpc": layout.AUTOSCALER_GRPC_PORT,
    "otlp-http": layout.AUTOSCALER_HTTP_PORT,
    "metrics": layout.OWN_METRICS_PORT,
}


def collector_parts(fleet: Fleet) -> list[Part]:
    if not _is_delivered(fleet):
        return []
    hub, settings = fleet.gitops.hub, CollectorSettings.of(fleet)
    config = to_yaml([central_collector_config(fleet, settings)])
    secrets = [_TLS_SECRET, _TRUST_SECRET, *([_BACKENDS_SECRET] if _unaddressed(fleet) else [])]
    outer_ports = {f"agent-{port}": port for port in sorted(agent_ports(fleet, settings).values())}
    outer = _service(f"{_NAME}-agents", hub.namespace, "LoadBalancer", outer_ports)
    budget = {
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
        "selector": {"matchLabels": _SELECTOR},
    }
    manifests = [
        *(each for name in secrets for each in fetched_secret(fleet, hub.namespace, name, name)),
        config_map(_NAME, hub.namespace, {"config.yaml": config}),
        overridden(_deployment(fleet, config), [hub.values.collector_deployment]),
        manifest("policy/v1", "PodDisruptionBudget", _NAME, hub.namespace) | {"spec": budget},
        _service(_NAME, hub.namespace, "ClusterIP", _INNER_PORTS),
        overridden(outer, [hub.values.collector_service]),
    ]
    return [Part(_NAME, hub.namespace, HubWave.WORKLOADS, manifests)]


def collector_notes(fleet: Fleet) -> Iterator[str]:
    if "collector" in fleet.gitops.hub.skip:
        return
    if not _is_delivered(fleet):
        yield "the collector has no address, and is left out. Set monitoring.collector_host."
        return
    if fleet.monitoring.collector_host is None:
        yield (
            "the agents send to hub.url's host, but the central collector has a load balancer of "
            "its own. Give that a name, and set monitoring.collector_host to it."
        )
    if missing := _unaddressed(fleet):
        yield (
            f"the central collector starts only once the Secret {_BACKENDS_SECRET} has "
            f"{', '.join(backend.url_variable for backend in missing)}. Or else use "
            "gitops.hub.backend_urls or gitops.hub.install, or shorten monitoring.backends."
        )


def autoscaler_endpoint(fleet: Fleet) -> str | None:
    """Where the autoscaler sends its own telemetry."""
    if _is_delivered(fleet):
        return f"https://{_NAME}.{fleet.gitops.hub.namespace}.svc:{layout.AUTOSCALER_HTTP_PORT}"
    if fleet.monitoring.collector_host:
        return CollectorSettings.of(fleet).central_url(layout.AUTOSCALER_HTTP_PORT)
    return None


def _is_delivered(fleet: Fleet) -> bool:
    has_address = bool(fleet.monitoring.collector_host or fleet.hub)
    return has_address and "collector" not in fleet.gitops.hub.skip


def _urls(fleet: Fleet) -> dict[Backend, str | None]:
    given = fleet.gitops.hub.backend_urls
    return {
        Backend(name): getattr(given, name) or write_url(fleet, name)
        for name in sorted(fleet.monitoring.backends)
    }


def _unaddressed(fleet: Fleet) -> list[Backend]:
    return [backend for backend, url in _urls(fleet).items() if url is None]


def _service(name: str, namespace: str, kind: str, ports: Mapping[str, int]) -> Manifest:
    listed = [{"name": label, "port": port} for label, port in ports.items()]
    spec = {"type": kind, "selector": _SELECTOR, "ports": listed}
    return manifest("v1", "Service", name, namespace) | {"spec": spec}


def _deployment(fleet: Fleet, config: str) -> Manifest:
    trusted = [layout.TRUSTED_AUTOSCALER, *map(layout.trusted_cluster, sorted(fleet.clusters))]
    # List each certificate, so that a missing one is named in the new pod's events while the old
    # pods keep running.
    items = [{"key": name, "path": name} for name in (PurePosixPath(p).name for p in trusted)]
    spread = {
        "topologyKey": "kubernetes.io/hostname",
        "maxSkew": 1,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": _SELECTOR},
    }
    pod = {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), _USER),
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "topologySpreadConstraints": [spread],
        "containers": [_container(fleet)],
        "volumes": [
            {"name": "config", "configMap": {"name": _NAME}},
            {"name": "tls", "secret": {"secretName": _TLS_SECRET, "defaultMode": 0o440}},
            {"name": "trust", "secret": {"secretName": _TRUST_SECRET, "items": items}},
        ],
    }
    read_at_start = {"checksum/config": hashlib.sha256(config.encode()).hexdigest()}
    spec = {
        "replicas": 2,
        "strategy": {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "selector": {"matchLabels": _SELECTOR},
        "template": {"metadata": {"labels": _SELECTOR, "annotations": read_at_start}, "spec": pod},
    }
    return manifest("apps/v1", "Deployment", _NAME, fleet.gitops.hub.namespace) | {"spec": spec}


def _container(fleet: Fleet) -> dict[str, Any]:
    health = {"httpGet": {"path": "/", "port": layout.HEALTH_PORT}, "timeoutSeconds": 5}
    mounts = {"config": _CONFIG_DIR, "tls": layout.TLS_DIR, "trust": layout.TRUST_DIR}
    return {
        "name": _NAME,
        "image": layout.IMAGE,
        "args": [f"--config={_CONFIG_DIR}/config.yaml"],
        "env": list(_variables(fleet)),
        "ports": [{"name": name, "containerPort": port} for name, port in _INNER_PORTS.items()],
        "startupProbe": health | {"periodSeconds": 2, "failureThreshold": 60},
        "livenessProbe": health | {"failureThreshold": 6},
        "readinessProbe": health,
        "resources": {"requests": {"cpu": "250m", "memory": "512Mi"}, "limits": {"memory": "1Gi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": name, "mountPath": path, "readOnly": True} for name, path in mounts.items()
        ],
    }


def _variables(fleet: Fleet) -> Iterator[dict[str, Any]]:
    own_address = {"fieldRef": {"fieldPath": "status.podIP"}}
    yield {"name": layout.LISTEN_IP_VARIABLE, "valueFrom": own_address}
    for backend, url in _urls(fleet).items():
        name = backend.url_variable
        yield {"name": name, "value": url} if url else _from_secret(name, optional=False)
        yield _from_secret(backend.headers_variable, optional=True)


def _from_secret(name: str, *, optional: bool) -> dict[str, Any]:
    source = {"name": _BACKENDS_SECRET, "key": name, "optional": optional}
    return {"name": name, "valueFrom": {"secretKeyRef": source}}
