"""Prometheus rules, and the Alertmanager configuration that routes their alerts."""

from autoscaler.fleet import Fleet
from autoscaler.manifests.yaml_text import to_yaml
from autoscaler.observability.alerts.groups import DEFAULT_RUNBOOK_URL, rule_groups
from autoscaler.observability.alerts.receivers import receivers
from autoscaler.observability.alerts.routes import routing

__all__ = [
    "DEFAULT_RUNBOOK_URL",
    "alert_files",
    "alert_notes",
    "receivers",
    "routing",
    "rule_groups",
]


def alert_notes(fleet: Fleet) -> list[str]:
    if fleet.monitoring.runbook_url != DEFAULT_RUNBOOK_URL:
        return []
    return [
        "alerts link to their runbooks by a path that no pager opens. Set monitoring.runbook_url"
    ]


def alert_files(fleet: Fleet, runbook_url: str = DEFAULT_RUNBOOK_URL) -> dict[str, str]:
    """Each alert file's text, by name.

    `routing.yaml` is for users who write their own receivers.
    """
    return {
        "rules.yaml": to_yaml([{"groups": rule_groups(runbook_url)}]),
        "alertmanager.yaml": to_yaml([routing(fleet) | {"receivers": receivers(fleet)}]),
        "routing.yaml": to_yaml([routing(fleet)]),
    }
