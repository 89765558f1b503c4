"""Checks that the autoscaler's credential has no more permissions than it was meant to."""

from collections.abc import Sequence
from itertools import islice

from autoscaler.diagnostics.cluster_checks import REVIEWS, may
from autoscaler.kube.api import Api
from autoscaler.kube.untrusted import part, parts, text
from autoscaler.manifests.rights import Right, rights_in
from autoscaler.model.checks import Check, Examiner
from autoscaler.model.objects import IDENTITY_NAMESPACE, Permission
from autoscaler.model.qualification import Item

_READS = ("get", "list", "watch")
_SENSITIVE = ("*", "secrets", "configmaps", "pods", "nodes/proxy")
_OPEN_TO_ALL = ("selfsubject", "clustertrustbundles")
_MAX_RIGHTS, _MAX_SHOWN = 5000, 4
_HIGH_RISK = (
    Permission("", "secrets", ("get", "list")),
    Permission("", "pods/exec", ("create",)),
    Permission("", "resourcequotas", ("delete",)),
    Permission("rbac.authorization.k8s.io", "rolebindings", ("create",)),
)


async def excess_check(api: Api, meant: Sequence[Right], report: Examiner) -> Check:
    """Looks for excess permissions in the autoscaler's namespaces, `kube-system` and `default`."""
    namespaces = sorted(
        {r.namespace for r in meant if r.namespace} | {IDENTITY_NAMESPACE, "default"}
    )
    held = [right for namespace in namespaces for right in await _rights(api, namespace)]
    excess = [
        right
        for right in dict.fromkeys(held)
        if not right.resource.startswith(_OPEN_TO_ALL)
        and not any(own.covers(right) for own in meant)
    ]
    fix = "Use the autoscaler's own credential, and remove any other binding to its account."
    if serious := [right for right in excess if _is_serious(right)]:
        return report.failed(Item.RBAC_NO_MORE, f"it may also {_listed(serious)}", fix)
    if excess:
        return report.warning(Item.RBAC_NO_MORE, f"it may also {_listed(excess)}", fix)
    return report.ok(Item.RBAC_NO_MORE, f"it has no further right in {', '.join(namespaces)}")


async def _rights(api: Api, namespace: str) -> list[Right]:
    """Lists the rights held. A cloud's authoriser lists none, so the riskiest are asked for one by
    one.
    """
    body = {"spec": {"namespace": namespace}}
    review = await api.request("POST", f"{REVIEWS}/selfsubjectrulesreviews", body=body)
    rules = parts(part(review, "status").get("resourceRules"))
    return list(islice(rights_in(rules, namespace), _MAX_RIGHTS)) + [
        Right(namespace, verb, risky.resource, risky.group)
        for risky in _HIGH_RISK
        for verb in risky.verbs
        if await may(api, namespace, verb, risky)
    ]


def _is_serious(right: Right) -> bool:
    kind = right.resource.partition("/")[0]
    return right.verb not in _READS or right.resource in _SENSITIVE or kind in _SENSITIVE


def _listed(rights: Sequence[Right]) -> str:
    more = f", and {len(rights) - _MAX_SHOWN} more" if len(rights) > _MAX_SHOWN else ""
    return ", ".join(text(str(right)) for right in rights[:_MAX_SHOWN]) + more
