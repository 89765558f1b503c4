"""Renders the dashboards for Grafana's sidecar, and the alert rules for an existing Prometheus."""

from pathlib import PurePosixPath

from autoscaler.fleet import Fleet
from autoscaler.gitops.grafana_files import grafana_files
from autoscaler.gitops.hub.objects import HubWave, config_map
from autoscaler.gitops.parts import Part
from autoscaler.manifests.manifest import Manifest, manifest
from autoscaler.manifests.yaml_text import to_yaml
from autoscaler.observability.alerts import rule_groups

_DASHBOARD_LABEL = {"grafana_dashboard": "1"}
_RULES = "autoscaler-alerts"


def monitoring_parts(fleet: Fleet) -> list[Part]:
    hub, parts = fleet.gitops.hub, []
    namespace = hub.monitoring_namespace
    if "dashboards" not in hub.skip:
        parts.append(Part("dashboards", namespace, HubWave.WORKLOADS, _dashboards(namespace)))
    # An installed Prometheus gets the rules in its values.
    if "alerts" not in hub.skip and "prometheus" not in hub.install:
        parts.append(Part("alerts", namespace, HubWave.WORKLOADS, [_rules(fleet)]))
    return parts


def _dashboards(namespace: str) -> list[Manifest]:
    files = {PurePosixPath(path): text for path, text in grafana_files().items()}
    return [
        config_map(f"{path.stem}-dashboard", namespace, {path.name: text}, _DASHBOARD_LABEL)
        for path, text in files.items()
        if path.suffix == ".json"
    ]


def _rules(fleet: Fleet) -> Manifest:
    hub, rules = fleet.gitops.hub, {"groups": rule_groups(fleet.monitoring.runbook_url)}
    namespace, labels = hub.monitoring_namespace, hub.alert_rule_labels
    if hub.alert_rules == "config-map":
        return config_map(_RULES, namespace, {"autoscaler.yaml": to_yaml([rules])}, labels)
    head = manifest("monitoring.coreos.com/v1", "PrometheusRule", _RULES, namespace, labels=labels)
    return head | {"spec": rules}
