"""Reads a namespace's ResourceQuotas as ceilings on its runners."""

from collections.abc import Iterable

from autoscaler.fleet import Resources
from autoscaler.kube.api import Json
from autoscaler.kube.informer import OURS
from autoscaler.kube.untrusted import pairs, part, parts, quantity

NOT_OURS = OURS.replace("=", "!=")

_SCOPES_OF_RUNNERS = ("NotTerminating", "NotBestEffort")
_BARE = ("cpu", "memory", "ephemeral-storage", "pods")


def read_quota(item: Json) -> Resources:
    """Returns a quota's ceilings. One that may not cover every runner is left to the API server."""
    spec = part(item, "spec")
    scopes = spec.get("scopes") or []
    if not isinstance(scopes, list):
        return {}
    # The scopes that cover runners allow only the operator Exists, so the name is enough.
    selectors = parts(part(spec, "scopeSelector").get("matchExpressions"))
    named = (*scopes, *(selector.get("scopeName") for selector in selectors))
    if any(scope not in _SCOPES_OF_RUNNERS for scope in named):
        return {}
    hard = ((_resources(key), quantity(value)) for key, value in pairs(spec.get("hard")))
    return lowest(dict.fromkeys(names, amount) for names, amount in hard if amount is not None)


def lowest(quotas: Iterable[Resources]) -> Resources:
    ceilings: dict[str, int] = {}
    for quota in quotas:
        for name, amount in quota.items():
            ceilings[name] = min(amount, ceilings.get(name, amount))
    return ceilings


def _resources(key: str) -> tuple[str, ...]:
    """Returns the resources that a quota's key caps. A cap on limits also caps requests."""
    kind, _, name = key.partition(".")
    if name and kind in ("requests", "limits"):
        return (name, key) if kind == "limits" else (name,)
    key = key.removeprefix("count/")
    return (key,) if key in _BARE or key.startswith("hugepages-") else ()
