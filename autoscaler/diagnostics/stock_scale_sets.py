"""`doctor`'s check that no stock ARC scale set is also one of the fleet's.

ARC adopts the scale set that has its name and runner group, and later deletes it by its id.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from autoscaler.fleet import Fleet
from autoscaler.fleet.addresses import parse_scope
from autoscaler.fleet.problems import BadValueError
from autoscaler.kube.api import Api, Json, StatusError
from autoscaler.model.checks import Check, Examiner
from autoscaler.model.objects import ARC_API_VERSION, ARC_GROUP

_NAME = "stock scale sets"
_ID = "runner-scale-set-id"


class _Claim(NamedTuple):
    namespace: str
    name: str
    url: str
    id: str | None
    addresses: tuple[tuple[str, str], ...] = ()
    """The runner groups and names that the scale set asks for, and that it already has."""


async def stock_set_checks(
    api: Api, fleet: Fleet, cluster: str, ids: Mapping[str, int], report: Examiner
) -> list[Check]:
    """Checks one cluster's stock scale sets. `ids` has the id of each pool's existing scale set."""
    namespace = fleet.clusters[cluster].arc.namespace
    grant = f"let this user list autoscalingrunnersets.{ARC_GROUP} in all namespaces"
    if (sets := await _list(api, "autoscalingrunnersets")) is not None:
        claims, detail = list(map(_of_set, sets)), "none is one of ours"
    elif (sets := await _list(api, f"namespaces/{namespace}/autoscalinglisteners")) is not None:
        # Listeners are all that `render` allows to be listed, since it grants nothing cluster-wide.
        claims = list(map(_of_listener, sets))
        detail = (
            f"none with a listener in {namespace} has an id of ours; to check the rest, {grant}"
        )
    else:
        detail = "not checked: neither AutoscalingRunnerSets nor their listeners may be listed"
        return [
            report.warning(_NAME, detail, f"Apply what 'autoscaler render' writes, or {grant}.")
        ]
    clashes = [check for claim in claims for check in _clashes(claim, fleet, ids, report)]
    return clashes or [report.ok(_NAME, detail)]


async def _list(api: Api, path: str) -> list[Json] | None:
    """Lists ARC's objects at that path, or returns None if that is forbidden."""
    try:
        return list((await api.request("GET", f"/apis/{ARC_API_VERSION}/{path}"))["items"])
    except StatusError as error:
        if error.status not in (403, 404):
            raise
        return None if error.status == 403 else []


def _of_set(item: Json) -> _Claim:
    metadata, spec = item["metadata"], item.get("spec") or {}
    noted = metadata.get("annotations") or {}
    group, name = (noted.get(f"{ARC_GROUP}/runner-{key}-name") for key in ("group", "scale-set"))
    wanted = (
        spec.get("runnerGroup") or group or "Default",
        spec.get("runnerScaleSetName") or metadata["name"],
    )
    addresses = (wanted, (group, name)) if group and name else (wanted,)
    url = spec.get("githubConfigUrl", "")
    return _Claim(metadata["namespace"], metadata["name"], url, noted.get(_ID), addresses)


def _of_listener(item: Json) -> _Claim:
    spec = item.get("spec") or {}
    owner = spec.get("autoscalingRunnerSetNamespace", ""), spec.get("autoscalingRunnerSetName", "")
    return _Claim(*owner, spec.get("githubConfigUrl", ""), str(spec.get("runnerScaleSetId")))


def _clashes(
    claim: _Claim, fleet: Fleet, ids: Mapping[str, int], report: Examiner
) -> Iterator[Check]:
    addresses = [(group.casefold(), name.casefold()) for group, name in claim.addresses]
    for pool in _pools_at(fleet, claim.url):
        _, group, name = fleet.scale_set_of(pool)
        if (group.casefold(), name.casefold()) in addresses:
            how = f"names '{name}' in runner group '{group}'"
        elif pool in ids and claim.id == str(ids[pool]):
            how = f"holds the id {claim.id}"
        else:
            continue
        yield report.failed(
            f"stock scale set {claim.namespace}/{claim.name}",
            f"it {how}, which is pool {pool}'s scale set, so deleting it would delete ours",
            f"Give pool {pool} another runner_group, or another scale_set_name with the old one "
            "among its labels. Leave the stock one: ARC would rename or move what they share.",
        )


def _pools_at(fleet: Fleet, url: str) -> list[str]:
    """Returns the pools of one GitHub target, since names and ids are unique only
    within a target.
    """
    with suppress(BadValueError):
        scope = parse_scope(url).url.casefold()
        return [pool for pool in fleet.pools if fleet.target_of(pool).url.url.casefold() == scope]
    return []
