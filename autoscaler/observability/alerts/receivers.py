"""Who is told, and how. Each address is a secret, which Alertmanager reads from a file."""

from enum import StrEnum
from typing import Any

from autoscaler.fleet import Fleet

SECRETS_FOLDER = "/etc/alertmanager/secrets/autoscaler"

_TITLE = "{{ .CommonLabels.alertname }} is {{ .Status }}"
_TEXT = (
    "{{ range .Alerts }}{{ .Status }}: {{ .Annotations.summary }}\n{{ end }}"
    "Runbook: {{ .CommonAnnotations.runbook_url }}"
)


class Severity(StrEnum):
    PAGE = "page"
    TICKET = "ticket"


def owners(fleet: Fleet) -> list[str]:
    return sorted({cluster.owner for cluster in fleet.clusters.values() if cluster.owner})


def receiver_name(severity: Severity, owner: str | None = None) -> str:
    return f"owner-{owner}-{severity}" if owner else f"fleet-{severity}"


def receivers(fleet: Fleet) -> list[dict[str, Any]]:
    """Pages go to PagerDuty and tickets to Slack: Alertmanager 0.25 has no file for a webhook."""
    return [_receiver(severity, owner) for owner in (None, *owners(fleet)) for severity in Severity]


def _receiver(severity: Severity, owner: str | None) -> dict[str, Any]:
    name = receiver_name(severity, owner)
    secret = f"{SECRETS_FOLDER}/{name}"
    if severity is Severity.PAGE:
        pagerduty = {"routing_key_file": secret, "description": _TITLE, "details": {"what": _TEXT}}
        return {"name": name, "pagerduty_configs": [pagerduty]}
    slack = {"api_url_file": secret, "title": _TITLE, "text": _TEXT, "send_resolved": True}
    return {"name": name, "slack_configs": [slack]}
