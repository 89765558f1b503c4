"""Endpoints that take a cluster out of service and put it back."""

from typing import Annotated

from pydantic import BeforeValidator, ValidationInfo

from autoscaler.api.endpoint import Endpoint, Reply, Request, Timestamp
from autoscaler.errors import UserError


def _storable_text(value: object, info: ValidationInfo) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str):
        raise UserError(f"'{info.field_name}' must be text.")
    return value.encode(errors="replace").decode()


_Text = Annotated[str | None, BeforeValidator(_storable_text)]


class CordonScope(Request):
    """A cluster, or with `pool`, only that pool on the cluster."""

    cluster: str
    pool: _Text = None


class NewCordon(CordonScope):
    """A cordon for a cluster, or with `pool`, for only that pool on the cluster."""

    reason: _Text = None


class CordonReport(Reply):
    """A cordon or a drain that is in effect. A null `pool` covers every pool."""

    cluster: str
    pool: str | None
    drain: bool
    reason: str
    since: Timestamp


class ClusterCordons(Reply):
    """The cordons that a cluster has after a change."""

    cluster: str
    cordons: list[CordonReport]


CORDON = Endpoint(
    "POST",
    "/api/v1/clusters/{cluster}/cordon",
    request=NewCordon,
    reply=ClusterCordons,
    summary="Place no new runners on a cluster.",
)
DRAIN = Endpoint(
    "POST",
    "/api/v1/clusters/{cluster}/drain",
    request=NewCordon,
    reply=ClusterCordons,
    summary="Cordon a cluster and move its waiting runners. Running jobs finish.",
)
UNCORDON = Endpoint(
    "POST",
    "/api/v1/clusters/{cluster}/uncordon",
    request=CordonScope,
    reply=ClusterCordons,
    summary="Lift one pool's cordon or drain, or all of a cluster's.",
)
ENDPOINTS = (CORDON, DRAIN, UNCORDON)
