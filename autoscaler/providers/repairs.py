"""The part of the provider contract that asks a cluster's owner for a repair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autoscaler.model.nodes import Node

_MAX_CHARACTERS = 600


@dataclass(frozen=True)
class RepairReport:
    """The facts about a quarantined node that are reported to its cluster's owner."""

    id: str
    """The report's id, which is the same on every retry."""
    cluster: str
    node: Node
    """The node. If the cluster's nodes cannot be read, only its name is set."""
    summary: str
    facts: Mapping[str, Any]
    """The node's entry in `autoscaler node list --json`, including the evidence."""
    webhook: str | None
    issues: str | None
    """`webhook` and `issues` come from the cluster's `repairs` section."""

    @property
    def title(self) -> str:
        return f"Node {self.node.name} of {self.cluster} needs repair"[:250]

    @property
    def markdown(self) -> str:
        """The issue's body.

        Text from a job or a cluster is indented as code, so that it cannot mention anyone.
        """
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
    """A webhook request, which the service signs with the cluster's secret and sends."""

    url: str
    payload: Mapping[str, Any]


@dataclass(frozen=True)
class Issue:
    """A GitHub issue, which the service opens with the project's own credentials."""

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
