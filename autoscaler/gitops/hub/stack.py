"""Installs Prometheus, Loki, Tempo and Grafana from their upstream charts.

Each has one replica, on a volume. None gets cluster-wide permissions. All data reaches them through
the central collector.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from autoscaler.fleet import Fleet
from autoscaler.gitops.grafana_files import grafana_files
from autoscaler.gitops.hub.objects import NEVER_PRUNED, HubWave, merged_values
from autoscaler.gitops.parts import HelmChart, Part
from autoscaler.gitops.secrets import fetched_secret
from autoscaler.observability.alerts import receivers, routing, rule_groups
from autoscaler.observability.alerts.receivers import SECRETS_FOLDER

Values = dict[str, Any]

_PROMETHEUS_CHARTS = "https://prometheus-community.github.io/helm-charts"
_GRAFANA_CHARTS = "https://grafana-community.github.io/helm-charts"
_RECEIVERS_SECRET, _GRAFANA_SECRET = "alert-receivers", "grafana-admin"
_OFF = {"enabled": False}
_WRITE_AT = {"prometheus": "9090/api/v1/write", "loki": "3100/otlp", "tempo": "4318"}
_QUERY_AT = {"prometheus": "9090", "loki": "3100", "tempo": "3200"}
_CLUSTER_SCRAPES = (
    "kubernetes-api-servers",
    "kubernetes-nodes",
    "kubernetes-nodes-cadvisor",
    "kubernetes-pods",
    "kubernetes-pods-slow",
    "kubernetes-service-endpoints",
    "kubernetes-service-endpoints-slow",
    "kubernetes-services",
    "prometheus-pushgateway",
)


class _Pinned(NamedTuple):
    repository: str
    version: str
    values: Callable[[Fleet], Values]


def stack_parts(fleet: Fleet) -> list[Part]:
    hub, parts = fleet.gitops.hub, []
    namespace = hub.monitoring_namespace
    secrets = [m for name in _secrets(fleet) for m in fetched_secret(fleet, namespace, name, name)]
    if secrets:
        parts.append(Part("monitoring-secrets", namespace, HubWave.WORKLOADS, secrets))
    for name in sorted(set(hub.install)):
        pinned = _CHARTS[name]
        values = merged_values(pinned.values(fleet), getattr(hub.values, name))
        chart = HelmChart(name, name, values, pinned.repository, pinned.version)
        parts.append(Part(name, namespace, HubWave.WORKLOADS, chart=chart))
    return parts


def stack_notes(fleet: Fleet) -> Iterator[str]:
    hub = fleet.gitops.hub
    for name in _CHARTS:
        if name not in hub.install:
            if getattr(hub.values, name):
                yield f"gitops.hub.values.{name} has no effect. Add {name} to gitops.hub.install."
        elif name in _WRITE_AT and name not in fleet.monitoring.backends:
            yield f"{name} is installed, but is sent nothing. Add it to monitoring.backends."
    if "collector" in hub.skip and _WRITE_AT.keys() & set(hub.install):
        yield "the collector is skipped, so the installed backends get only what your own sends."
    if "grafana" in hub.install and "PROMETHEUS_URL" not in _query_urls(fleet):
        yield (
            "Grafana has no source of metrics. Add prometheus to gitops.hub.install, "
            "or set gitops.hub.values.grafana.env.PROMETHEUS_URL."
        )


def write_url(fleet: Fleet, backend: str) -> str | None:
    """The URL to which the central collector writes, or None if the backend is not installed."""
    installed = backend in fleet.gitops.hub.install
    return _url(fleet, backend, _WRITE_AT[backend]) if installed else None


def _url(fleet: Fleet, service: str, port_and_path: str) -> str:
    return f"http://{service}.{fleet.gitops.hub.monitoring_namespace}.svc:{port_and_path}"


def _secrets(fleet: Fleet) -> Iterator[str]:
    hub = fleet.gitops.hub
    if "prometheus" in hub.install and "alerts" not in hub.skip:
        yield _RECEIVERS_SECRET
    if "grafana" in hub.install:
        yield _GRAFANA_SECRET


def _resources(cpu: str, memory: str, limit: str) -> Values:
    return {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": limit}}


def _prometheus(fleet: Fleet) -> Values:
    values = {
        "rbac": {"create": False},
        "scrapeConfigs": dict.fromkeys(_CLUSTER_SCRAPES, _OFF),
        "configmapReload": {"prometheus": {"resources": _resources("10m", "32Mi", "128Mi")}},
        "server": {
            "fullnameOverride": "prometheus",
            "service": {"servicePort": 9090},
            "extraFlags": ["web.enable-lifecycle", "web.enable-remote-write-receiver"],
            "tsdb": {"out_of_order_time_window": "12h"},  # for what agents kept during an outage
            "retention": "35d",
            "persistentVolume": {"size": "50Gi", "annotations": NEVER_PRUNED},
            "resources": _resources("500m", "2Gi", "4Gi"),
        },
        "alertmanager": _OFF,
        "kube-state-metrics": _OFF,
        "prometheus-node-exporter": _OFF,
        "prometheus-pushgateway": _OFF,
    }
    return values if "alerts" in fleet.gitops.hub.skip else merged_values(values, _alerting(fleet))


def _alerting(fleet: Fleet) -> Values:
    rules = {"groups": rule_groups(fleet.monitoring.runbook_url)}
    addresses = {
        "name": _RECEIVERS_SECRET,
        "secretName": _RECEIVERS_SECRET,
        "mountPath": SECRETS_FOLDER,
        "readOnly": True,
    }
    return {
        "serverFiles": {"alerting_rules.yml": rules},
        "server": {"alertmanagers": [{"static_configs": [{"targets": ["alertmanager:9093"]}]}]},
        "alertmanager": {
            "enabled": True,
            "fullnameOverride": "alertmanager",
            "config": routing(fleet) | {"receivers": receivers(fleet)},
            "extraSecretMounts": [addresses],
            "resources": _resources("20m", "64Mi", "256Mi"),
        },
    }


def _loki(fleet: Fleet) -> Values:
    schema = {
        "from": "2025-01-01",
        "schema": "v13",  # the first with structured metadata, which OTLP needs
        "store": "tsdb",
        "object_store": "filesystem",
        "index": {"prefix": "index_", "period": "24h"},
    }
    return {
        "fullnameOverride": "loki",
        "deploymentMode": "Monolithic",
        "loki": {
            "auth_enabled": False,
            "commonConfig": {"replication_factor": 1},
            "storage": {"type": "filesystem"},
            "schemaConfig": {"configs": [schema]},
            "limits_config": {"allow_structured_metadata": True, "retention_period": "336h"},
            "compactor": {"retention_enabled": True, "delete_request_store": "filesystem"},
        },
        "singleBinary": {
            "replicas": 1,
            "persistence": {"size": "50Gi", "enableStatefulSetAutoDeletePVC": False},
            "resources": _resources("250m", "1Gi", "2Gi"),
        },
        **{target: {"replicas": 0} for target in ("read", "write", "backend")},
        **dict.fromkeys(("gateway", "chunksCache", "resultsCache", "lokiCanary", "test"), _OFF),
        "sidecar": {"rules": _OFF},
        "rbac": {"namespaced": True},
    }


def _tempo(fleet: Fleet) -> Values:
    return {
        "fullnameOverride": "tempo",
        "tempo": {
            "retention": "336h",
            "reportingEnabled": False,
            "resources": _resources("250m", "1Gi", "3Gi"),
        },
        "persistence": {"enabled": True, "size": "20Gi"},
    }


def _grafana(fleet: Fleet) -> Values:
    urls = _query_urls(fleet)
    text = grafana_files()["provisioning/datasources/autoscaler.yaml"]
    sources = YAML(typ="safe", pure=True).load(text)
    sources["datasources"] = [s for s in sources["datasources"] if s["url"].strip("${}") in urls]
    return {
        "fullnameOverride": "grafana",
        # Without this, the chart would generate a new password at each sync.
        "admin": {"existingSecret": _GRAFANA_SECRET},
        "env": urls,
        "datasources": {"autoscaler.yaml": sources},
        "sidecar": {
            "dashboards": {
                "enabled": True,
                "resource": "configmap",
                "provider": {"folder": "Autoscaler"},
            },
            "resources": _resources("10m", "96Mi", "256Mi"),
        },
        "rbac": {"namespaced": True},
        "testFramework": _OFF,
        "resources": _resources("100m", "256Mi", "1Gi"),
    }


def _query_urls(fleet: Fleet) -> Values:
    """Grafana's variables: the installed backends' addresses, and whatever the user sets."""
    hub = fleet.gitops.hub
    ours = {
        f"{name.upper()}_URL": _url(fleet, name, port)
        for name, port in _QUERY_AT.items()
        if name in hub.install
    }
    theirs = hub.values.grafana.get("env")
    return ours | (theirs if isinstance(theirs, dict) else {})


_CHARTS = {
    "prometheus": _Pinned(_PROMETHEUS_CHARTS, "29.27.0", _prometheus),
    "loki": _Pinned(_GRAFANA_CHARTS, "18.5.4", _loki),
    "tempo": _Pinned(_GRAFANA_CHARTS, "2.1.0", _tempo),
    "grafana": _Pinned(_GRAFANA_CHARTS, "13.1.0", _grafana),
}
