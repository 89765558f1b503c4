"""The endpoint for the audit trail of the gateway and the ledger."""

from autoscaler.api.credits import AnyAuditEntry
from autoscaler.api.endpoint import Endpoint, NoFields, Reply, Timestamp


class GatewayCall(Reply):
    """A call that a cluster made to the gateway, and the HTTP status that it got."""

    at: Timestamp
    call: str
    status: int
    cluster: str | None
    namespace: str | None
    runner: str | None
    peer: str | None
    refusal: str | None


class AuditTrail(Reply):
    """Recent gateway calls and adjustments of the ledger, each newest first."""

    gateway: list[GatewayCall]
    credits: list[AnyAuditEntry]


GET_AUDIT_TRAIL = Endpoint(
    "GET",
    "/api/v1/audit",
    request=NoFields,
    reply=AuditTrail,
    summary="List the last 1,000 gateway calls, and as many adjustments of the ledger.",
)
ENDPOINTS = (GET_AUDIT_TRAIL,)
