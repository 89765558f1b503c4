"""Node health in the admin API, and the warnings about it."""

import asyncio
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from autoscaler.api.nodes import Health, NodeEvidence, NodeReport, RepairReportStatus
from autoscaler.health.quarantine import QuarantineManager
from autoscaler.model.quarantine import Diagnosis, Quarantine
from autoscaler.service.reports.messages import timestamp

_MAX_LISTED = 50  # of one cluster's nodes, besides those in quarantine


def quarantine_facts(record: Quarantine) -> dict[str, Any]:
    """Return the JSON that a repair report carries."""
    fields = {"cluster", "node", "since", "cause", "summary", "evidence"}
    return quarantine_report(record).model_dump(include=fields)


def quarantine_report(record: Quarantine) -> NodeReport:
    repair = record.report
    return NodeReport(
        cluster=record.cluster,
        node=record.node,
        state="readmitted" if record.released_at else "quarantined",
        cause=record.diagnosis.cause,
        summary=record.diagnosis.summary,
        evidence=_evidence(record.diagnosis),
        since=timestamp(record.since),
        strikes=record.strikes,
        next_probe=timestamp(record.probe_at),
        last_probe=record.probe_note,
        report=RepairReportStatus(id=repair.id, sent=sorted(repair.sent), problem=repair.problem),
    )


async def notable_nodes(manager: QuarantineManager) -> list[NodeReport]:
    """List a cluster's nodes that have evidence against them. Every other node scores 1."""
    reports = {node: quarantine_report(record) for node, record in manager.records.items()}
    for node, diagnosis in islice(manager.over_cap.items(), _MAX_LISTED):
        reports[node] = _diagnosed(manager.cluster, node, "over_cap", diagnosis)
    suspects = [node for node in manager.suspects() if node not in reports][:_MAX_LISTED]
    notable = []
    for node in sorted([*reports, *suspects]):
        await asyncio.sleep(0)  # a whole fleet's assessments at once would stall the leader
        score, suspicion = manager.score_node(node)
        report = reports.get(node)
        if report is None and suspicion:
            report = _diagnosed(manager.cluster, node, "suspect", suspicion)
        if report:
            report.score = round(score, 2)
            notable.append(report)
    return notable


def _diagnosed(cluster: str, node: str, state: str, diagnosis: Diagnosis) -> NodeReport:
    return NodeReport(
        cluster=cluster,
        node=node,
        state=state,
        cause=diagnosis.cause,
        summary=diagnosis.summary,
        evidence=_evidence(diagnosis),
    )


def _evidence(diagnosis: Diagnosis) -> list[NodeEvidence]:
    return [
        NodeEvidence(
            at=timestamp(item.at),
            kind=item.kind,
            what=item.what,
            job_id=item.job_id,
            url=item.url,
            chance=item.chance,
        )
        for item in diagnosis.evidence
    ]


def health_report(manager: QuarantineManager, now: float) -> Health:
    return Health(
        score=round(manager.score(now), 3),
        nodes=manager.size,
        quarantined=sorted(manager.quarantined),
        over_cap=len(manager.over_cap),
        cap=manager.cap,
    )


def health_warnings(managers: Mapping[str, QuarantineManager]) -> Iterator[str]:
    for name, manager in managers.items():
        if held := manager.quarantined:
            more = f" and {len(held) - 1} more" if len(held) > 1 else ""
            yield f"cluster {name} has {min(held)}{more} in quarantine; see 'autoscaler node list'"
        if manager.over_cap:
            yield (
                f"cluster {name} has more bad nodes than its cap of {manager.cap}, so runners "
                "still land on some. Drain the cluster, or raise health.max_quarantined"
            )
        if unsent := next((q for q in held.values() if q.report.problem), None):
            yield f"cluster {name}: the report on {unsent.node} is unsent: {unsent.report.problem}"
