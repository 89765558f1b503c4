"""Formats a qualification's result as Markdown, for the cluster's owner and for the record."""

import re
from datetime import UTC, datetime

from autoscaler.model.qualification import Qualification


def qualification_report(result: Qualification) -> str:
    verdict = f"**Failed:** {', '.join(result.failed)}." if result.failed else "**Passed.**"
    rows = (
        f"| {c.name} | {c.result} | {_escaped(c.detail)} | {_escaped(c.fix or '')} |"
        for c in result.checks
    )
    lines = [
        f"# Qualification of {_escaped(result.cluster)}",
        "",
        verdict,
        "",
        f"- At: {datetime.fromtimestamp(result.at, UTC):%Y-%m-%d %H:%M} UTC",
        f"- Pools: {_escaped(', '.join(result.pools))}",
        f"- CA: {result.identity.ca or 'none'}",
        f"- kube-system: {_escaped(result.identity.uid or 'unknown')}",
        "",
        "| Check | Result | Found | To do |",
        "|---|---|---|---|",
        *rows,
    ]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    """Escapes Markdown and HTML, since some of the text comes from the cluster."""
    return re.sub(r"[\\`*_<>\[\]|&~@#]|:(?=//)", r"\\\g<0>", " ".join(text.split()))
