"""The books' adjustments as JSON and as log lines. The fields are public."""

import logging
from collections.abc import Iterable, Iterator
from decimal import Decimal

from autoscaler.model.adjustments import (
    Adjustment,
    BalanceRead,
    BillImported,
    GrantsEdited,
    GrantTerms,
    LedgerLost,
    LimitLifted,
)
from autoscaler.service.reports.messages import timestamp
from autoscaler.service.reports.money import Json, money

audit_log = logging.getLogger("autoscaler.audit")


def audit_trail(adjustments: Iterable[Adjustment]) -> list[Json]:
    """Newest first."""
    return list(_entries(adjustments))[::-1]


def _entries(adjustments: Iterable[Adjustment]) -> Iterator[Json]:
    grants: dict[str, list[Json]] = {}
    for adjustment in adjustments:
        entry = audit_entry(adjustment)
        if isinstance(adjustment, GrantsEdited):
            entry["before"] = grants.get(adjustment.account)
            grants[adjustment.account] = entry["grants"]
        yield entry


def audit_entry(adjustment: Adjustment) -> Json:
    entry = {"at": timestamp(adjustment.at), "kind": adjustment.kind}
    if isinstance(adjustment, BillImported):
        days = [line.day for line in adjustment.lines]
        return entry | {
            "accounts": sorted({line.account for line in adjustment.lines}),
            "by": adjustment.by,
            "files": adjustment.files,
            "changed": len(days),
            "first_day": str(min(days)),
            "last_day": str(max(days)),
            "amount": money(sum((line.amount for line in adjustment.lines), Decimal())),
        }
    details: Json
    match adjustment:
        case GrantsEdited(grants=grants):
            details = {"by": None, "grants": [_grant(grant) for grant in grants]}
        case BalanceRead(day=day, by=by, reason=reason):
            details = {
                "by": by,
                "reason": reason,
                "day": str(day),
                "before": money(adjustment.before),
                "credit_left": money(adjustment.credit_left),
            }
        case LedgerLost(reason=reason, since=since):
            details = {"by": None, "reason": reason, "since": timestamp(since)}
        case LimitLifted(until=until, by=by, reason=reason):
            ends = timestamp(until) if until > adjustment.at else None
            details = {"by": by, "reason": reason, "until": ends}
    return entry | {"accounts": [adjustment.account]} | details


def log_adjustment(adjustment: Adjustment) -> None:
    entry = audit_entry(adjustment)
    fields = (f"{name}={value!r}" for name, value in entry.items() if name not in ("at", "kind"))
    audit_log.info("credits %s %s", entry["kind"], " ".join(fields))


def _grant(grant: GrantTerms) -> Json:
    amount, starts, expires = grant
    return {"amount": money(amount), "starts": str(starts), "expires": str(expires)}
