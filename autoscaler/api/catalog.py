"""Every endpoint of the admin API, grouped by resource."""

from collections.abc import Sequence
from typing import Any

from autoscaler.api import (
    audit,
    cordons,
    jobs,
    maintenance,
    nodes,
    onboarding,
    openapi,
    pools,
    runners,
    statements,
    status,
)
from autoscaler.api import credits as credit
from autoscaler.api.endpoint import Endpoint

RESOURCES: dict[str, Sequence[Endpoint[Any, Any]]] = {
    "Status": status.ENDPOINTS,
    "Jobs": jobs.ENDPOINTS,
    "Runners": runners.ENDPOINTS,
    "Pools": pools.ENDPOINTS,
    "Cordons": cordons.ENDPOINTS,
    "Onboarding": onboarding.ENDPOINTS,
    "Nodes": nodes.ENDPOINTS,
    "Maintenance": maintenance.ENDPOINTS,
    "Credits": credit.ENDPOINTS,
    "Statements": statements.ENDPOINTS,
    "Audit": audit.ENDPOINTS,
    "OpenAPI": openapi.ENDPOINTS,
}
