"""Checks by dry runs that a runner namespace rejects unsafe pods, and accepts ordinary ones."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from autoscaler.arc.objects import Template, core_path, ephemeral_runner, runners_path
from autoscaler.fleet import Pool
from autoscaler.kube.api import Api, Json
from autoscaler.kube.untrusted import part, parts, word
from autoscaler.model.checks import Check, Examiner
from autoscaler.model.clusters import ClusterRefusedError
from autoscaler.model.qualification import Item

_NAME = "qualification-dry-run"
_IMAGE = "dry-run.invalid/none:1"
_ELSEWHERE = "https://elsewhere.invalid/gateway"
_RESTRICTED_POD = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
_RESTRICTED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
_TINY = {"cpu": "1m", "memory": "1Mi"}
_APPLY = "Apply the invitation, or what 'render --out' writes, again."
_LOOK = "Look at the namespace's quota, limit ranges and admission webhooks."


async def pod_security_check(
    api: Api, namespace: str, pools: Sequence[Pool], report: Examiner
) -> Check:
    async def refusal(spec: Json, **container: object) -> str | None:
        size = {"requests": _TINY, "limits": _TINY}
        own = {"name": "dry-run", "image": _IMAGE, "resources": size, **container}
        return await _pod_refusal(api, namespace, spec | {"containers": [own]})

    # A harmless pod is tried first, or a refusal for another reason would look like a working
    # guard.
    if why := await refusal({"securityContext": _RESTRICTED_POD}, securityContext=_RESTRICTED):
        detail = f"{namespace} refuses even a harmless pod: {why}"
        return report.failed(Item.POD_SECURITY, detail, _LOOK)
    root = {"volumes": [{"name": "root", "hostPath": {"path": "/"}}]}
    refusals = {
        "a privileged pod": await refusal({}, securityContext={"privileged": True}),
        "a pod that mounts its node's root": await refusal(root),
        "a pod that shares its node's processes": await refusal({"hostPID": True}),
    }
    declared = (
        any(pool.allow.privileged for pool in pools),
        any("/" in pool.allow.host_paths for pool in pools),
        any(pool.allow.host_namespaces for pool in pools),
    )
    tried = zip(refusals.items(), declared, strict=True)
    if admitted := [what for (what, why), allowed in tried if not (why or allowed)]:
        return report.failed(Item.POD_SECURITY, f"{namespace} admits {', '.join(admitted)}", _APPLY)
    if pools[0].pod_security_level == "privileged":
        detail = f"the pools of {namespace} declare privileges, so a job can take over its node"
        return report.warning(Item.POD_SECURITY, detail, "Give them nodes that run nothing else.")
    return report.ok(Item.POD_SECURITY, f"{namespace} refuses privileged pods and the node's files")


async def admission_policy_check(
    api: Api, namespace: str, template: Template, report: Examiner
) -> Check:
    """Checks that a runner with another gateway URL is refused. Its template has passed
    a dry run.
    """
    runner = ephemeral_runner(_NAME, template, 1, _ELSEWHERE)
    if await _refusal(api, runners_path(namespace), runner):
        return report.ok(
            Item.ADMISSION_POLICY, f"{namespace} refuses a runner with another gateway"
        )
    detail = f"{namespace} admits a runner that would send its gateway token elsewhere"
    return report.failed(Item.ADMISSION_POLICY, detail, _APPLY)


async def quota_check(
    api: Api, namespace: str, templates: Sequence[Template], report: Examiner
) -> Check:
    """Checks that no quota counts a resource that a container omits, which would refuse
    every pod.
    """
    pods = {repr(pod): pod for template in templates for pod in _minimal_pods(template)}
    for pod in pods.values():
        why = await _pod_refusal(api, namespace, pod)
        if why and "must specify" in why:
            detail = f"a quota in {namespace} counts a size that some container lacks: {why}"
            fix = (
                "Have the quota count requests.* and not limits.*, or give the pools and their "
                "sidecars that size. A workflow's services have limits only with service_resources."
            )
            return report.failed(Item.QUOTA, detail, fix)
        if why:
            return report.warning(Item.QUOTA, f"it could not be tried in {namespace}: {why}", _LOOK)
    return report.ok(Item.QUOTA, f"no quota in {namespace} counts a size that a container lacks")


def _minimal_pods(template: Template) -> Iterator[Json]:
    """Yields tiny, harmless versions of a template's pods that a quota treats like the
    real ones.
    """
    pods: list[tuple[Json, list[Json]]] = [(template.pod, [])]
    with suppress(ValueError):  # the probe reports that
        if job_pod := template.job_pod():
            pods.append((job_pod, [{}]))  # the hooks add containers with no size
    for pod, further in pods:
        spec = part(pod, "spec")
        containers = *parts(spec.get("containers")), *parts(spec.get("initContainers")), *further
        sizes = {repr(size): size for size in map(_shrunk, containers)}
        yield {
            "securityContext": _RESTRICTED_POD,
            "priorityClassName": word(spec.get("priorityClassName")),
            "containers": [
                {
                    "name": f"c{n}",
                    "image": _IMAGE,
                    "resources": size,
                    "securityContext": _RESTRICTED,
                }
                for n, size in enumerate(sizes.values())
            ],
        }


def _shrunk(container: Json) -> Json:
    return {
        kind: {r: n for r, n in _TINY.items() if r in part(container, "resources", kind)}
        for kind in ("requests", "limits")
    }


async def _pod_refusal(api: Api, namespace: str, spec: Json) -> str | None:
    pod = {"metadata": {"name": _NAME}, "spec": spec}
    return await _refusal(api, core_path(namespace, "pods"), pod)


async def _refusal(api: Api, path: str, body: Json) -> str | None:
    try:
        await api.request("POST", path, {"dryRun": "All"}, body)
    except ClusterRefusedError as error:
        return str(error)
    return None
