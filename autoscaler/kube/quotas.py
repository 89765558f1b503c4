"""The ceilings that a cluster's owner has put on a namespace."""

from collections.abc import Iterable

from autoscaler.fleet import Resources
from autoscaler.kube.api import Json
from autoscaler.kube.informer import OURS
from autoscaler.kube.untrusted import pairs, part, parts, quantity

NOT_OURS = OURS.replace("=", "!=")

_SCOPES_OF_RUNNERS = ("NotTerminating", "NotBestEffort")
_BARE = ("cpu", "memory", "ephemeral-storage", "pods")


def read_quota(item: Json) -> Resources:
    """One that may not cover every runner is left for the API server to enforce."""
    spec = part(item, "spec")
    scopes = spec.get("scopes") or []
    if not isinstance(scopes, list):
        return {}
    # The scopes of runners allow no operator but Exists.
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
    """A pod requests no more than its limit, so a ceiling on limits is one on requests too."""
    kind, _, name = key.partition(".")
    if name and kind in ("requests", "limits"):
        return (name, key) if kind == "limits" else (name,)
    key = key.removeprefix("count/")
    return (key,) if key in _BARE or key.startswith("hugepages-") else ()
