"""Builds Alertmanager's receivers.

Each address is a secret, which Alertmanager reads from a file.
"""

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
    """An alert's urgency: whether it pages someone or opens a ticket."""

    PAGE = "page"
    TICKET = "ticket"


def owners(fleet: Fleet) -> list[str]:
    return sorted({cluster.owner for cluster in fleet.clusters.values() if cluster.owner})


def receiver_name(severity: Severity, owner: str | None = None) -> str:
    return f"owner-{owner}-{severity}" if owner else f"fleet-{severity}"


def receivers(fleet: Fleet) -> list[dict[str, Any]]:
    """Build the receivers, with pages going to PagerDuty and tickets to Slack.

    Generic webhooks are not used, since Alertmanager 0.25 cannot read their URL from a file.
    """
    return [_receiver(severity, owner) for owner in (None, *owners(fleet)) for severity in Severity]


def _receiver(severity: Severity, owner: str | None) -> dict[str, Any]:
    name = receiver_name(severity, owner)
    secret = f"{SECRETS_FOLDER}/{name}"
    if severity is Severity.PAGE:
        pagerduty = {"routing_key_file": secret, "description": _TITLE, "details": {"what": _TEXT}}
        return {"name": name, "pagerduty_configs": [pagerduty]}
    slack = {"api_url_file": secret, "title": _TITLE, "text": _TEXT, "send_resolved": True}
    return {"name": name, "slack_configs": [slack]}
