"""The part of the provider contract that asks a cluster's owner for a repair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autoscaler.model.nodes import Node

_MAX_CHARACTERS = 600


@dataclass(frozen=True)
class RepairReport:
    id: str
    """The same at every try."""
    cluster: str
    node: Node
    """Only its name is set, if nodes cannot be read."""
    summary: str
    facts: Mapping[str, Any]
    """As `autoscaler node list --json` has them, with the evidence."""
    webhook: str | None
    issues: str | None
    """These two are the cluster's `repairs`."""

    @property
    def title(self) -> str:
        return f"Node {self.node.name} of {self.cluster} needs repair"[:250]

    @property
    def markdown(self) -> str:
        """All that a job or a cluster wrote is indented as code, so it mentions nobody."""
        lines = [self.summary, *(f"{key}: {value}" for key, value in self.node.labels.items())]
        for item in self.facts["evidence"]:
            lines += ["", f"{item['at']} {item['kind']}: {item['what']}", item["url"] or ""]
        quoted = "\n".join(f"    {_one_line(line)}".rstrip() for line in lines)
        return (
            f"New runners keep off this node until it passes a probe.\n\n{quoted}\n\n"
            "It is probed again by itself, and nothing more is sent about it."
        )


@dataclass(frozen=True)
class Webhook:
    """The service signs it with the cluster's secret."""

    url: str
    payload: Mapping[str, Any]


@dataclass(frozen=True)
class Issue:
    """The service opens it with the project's own GitHub credentials."""

    repository: str
    title: str
    body: str


def usual_tickets(report: RepairReport) -> Sequence[Webhook | Issue]:
    payload = {"id": report.id, "event": "node_quarantined", "text": report.title, **report.facts}
    return [
        *([Webhook(report.webhook, payload)] if report.webhook else ()),
        *([Issue(report.issues, report.title, report.markdown)] if report.issues else ()),
    ]


def _one_line(text: str) -> str:
    return " ".join(text.split())[:_MAX_CHARACTERS]
