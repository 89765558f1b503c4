"""Builds the Prometheus rule groups from the recording rules and the files in `rules/`."""

from importlib.resources import files
from typing import Any

from ruamel.yaml import YAML

from autoscaler.fleet.schema.monitoring import Monitoring
from autoscaler.observability.alerts.held import held_rules

DEFAULT_RUNBOOK_URL = Monitoring().runbook_url
SERVICE = "autoscaler"
"""Every alert's `service` label, which tells ours from others in a shared Alertmanager."""

_INTERVAL = "30s"
_FILES = ("service", "pools", "capacity", "clusters", "budget", "durations", "money", "github")

Group = dict[str, Any]


def rule_groups(runbook_url: str = DEFAULT_RUNBOOK_URL) -> list[Group]:
    """The value of `groups` in a Prometheus rule file, or in a PrometheusRule's `spec`."""
    held: Group = {"rules": held_rules()}
    groups = {"held": held} | {name: _read(name) for name in _FILES}
    for group in groups.values():
        for rule in group["rules"]:
            if "alert" in rule:
                rule["labels"]["service"] = SERVICE
                rule["annotations"]["runbook_url"] = f"{runbook_url}#{rule['alert'].lower()}"
    return [
        {"name": f"autoscaler-{name}", "interval": _INTERVAL} | group
        for name, group in groups.items()
    ]


def _read(name: str) -> Group:
    text = (files(__package__) / "rules" / f"{name}.yaml").read_text(encoding="utf-8")
    group: Group = YAML(typ="safe", pure=True).load(text)
    return group
