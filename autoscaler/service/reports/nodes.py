"""Node health as the admin API's JSON, and as warnings for `status`."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from autoscaler.health.quarantine import QuarantineManager
from autoscaler.model.quarantine import Diagnosis, Quarantine
from autoscaler.service.reports.messages import timestamp

Json = dict[str, Any]


def quarantine_facts(record: Quarantine) -> Json:
    where = {"cluster": record.cluster, "node": record.node, "since": timestamp(record.since)}
    return where | diagnosis_report(record.diagnosis)


def quarantine_report(record: Quarantine) -> Json:
    report = record.report
    return quarantine_facts(record) | {
        "state": "readmitted" if record.released_at else "quarantined",
        "strikes": record.strikes,
        "next_probe": timestamp(record.probe_at),
        "last_probe": record.probe_note,
        "report": {"id": report.id, "sent": sorted(report.sent), "problem": report.problem},
    }


def diagnosis_report(diagnosis: Diagnosis) -> Json:
    evidence = [asdict(item) | {"at": timestamp(item.at)} for item in diagnosis.evidence]
    return {"cause": diagnosis.cause, "summary": diagnosis.summary, "evidence": evidence}


def health_report(manager: QuarantineManager, now: float) -> Json:
    return {
        "score": round(manager.score(now), 3),
        "nodes": manager.size,
        "quarantined": sorted(manager.quarantined),
        "over_cap": len(manager.over_cap),
        "cap": manager.cap,
    }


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
