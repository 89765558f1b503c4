"""Translate between Kubernetes objects and our vocabulary."""

from dataclasses import dataclass, replace

from autoscaler.clusters.api import Json
from autoscaler.fleet.names import kubernetes_name
from autoscaler.model.clusters import ENDED, Phase, Sighting
from autoscaler.model.objects import (
    ARC_API_VERSION,
    GATEWAY_SECRET,
    MANAGED_BY,
    POOL_KEY,
    RUNNER_CONTAINER,
)
from autoscaler.model.runners import Runner

_KEPT_BY_ARC = {"Succeeded": Phase.SUCCEEDED, "Failed": Phase.FAILED, "Outdated": Phase.OUTDATED}
_EXIT_CODES = {0: Phase.SUCCEEDED, 7: Phase.OUTDATED}
_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")
_DETAIL_LENGTH = 300


def runners_path(namespace: str) -> str:
    return f"/apis/{ARC_API_VERSION}/namespaces/{namespace}/ephemeralrunners"


def core_path(namespace: str, kind: str) -> str:
    return f"/api/v1/namespaces/{namespace}/{kind}"


@dataclass(frozen=True, slots=True)
class PodState:
    phase: Phase
    detail: str | None = None


@dataclass(frozen=True)
class Template:
    pool: str
    pod: Json


def read_template(item: Json) -> Template:
    return Template(_pool_of(item), item.get("template") or {})


def read_runner(item: Json) -> Sighting:
    metadata, status = item["metadata"], item.get("status") or {}
    phase = _KEPT_BY_ARC.get(status.get("phase", ""), Phase.PENDING)
    return Sighting(
        name=metadata["name"],
        namespace=metadata["namespace"],
        pool=_pool_of(item),
        scale_set_id=(item.get("spec") or {}).get("runnerScaleSetId", 0),
        phase=phase,
        detail=_short(status.get("message")) if phase in ENDED else None,
        registered=bool(status.get("runnerId")),
        marked_busy=bool(status.get("jobId")),
        deleting="deletionTimestamp" in metadata,
    )


def read_pod(item: Json) -> PodState:
    status = item.get("status") or {}
    states = {
        container["name"]: container.get("state") or {}
        for kind in ("initContainerStatuses", "containerStatuses")
        for container in status.get(kind) or ()
    }
    if ended := states.get(RUNNER_CONTAINER, {}).get("terminated"):
        code = ended.get("exitCode", 1)
        detail = f"the runner exited with {code}" if code else None
        return PodState(_EXIT_CODES.get(code, Phase.FAILED), detail)
    if status.get("phase") == "Failed":
        return PodState(Phase.FAILED, _short(status.get("message") or status.get("reason")))
    if "running" in states.get(RUNNER_CONTAINER, {}):
        return PodState(Phase.RUNNING)
    for condition in status.get("conditions") or ():
        if condition.get("type") == "PodScheduled" and condition.get("reason") == "Unschedulable":
            return PodState(Phase.UNSCHEDULABLE, _short(condition.get("message")))
    for state in states.values():
        if (wait := state.get("waiting")) and wait.get("reason") not in _ORDINARY_WAITS:
            return PodState(
                Phase.PENDING, _short(f"{wait.get('reason')} {wait.get('message', '')}")
            )
    return PodState(Phase.PENDING)


def with_pod(runner: Sighting, pod: PodState | None) -> Sighting:
    if pod is None or runner.phase in ENDED:
        return runner
    if pod.phase is Phase.FAILED and not runner.marked_busy:
        return replace(runner, detail=pod.detail)  # ARC will start another pod
    return replace(runner, phase=pod.phase, detail=pod.detail)


def template_flaw(template: Template) -> str | None:
    """What ARC needs and the CRD does not check."""
    containers = template.pod.get("spec", {}).get("containers", ())
    if not any(container.get("name") == RUNNER_CONTAINER for container in containers):
        return f"it has no container named '{RUNNER_CONTAINER}'"
    return None


def ephemeral_runner(name: str, template: Template, scale_set_id: int, gateway_url: str) -> Json:
    # ARC lets the pod's own labels win, so ours go there too: the pod watch selects by them.
    labels = {**MANAGED_BY, POOL_KEY: kubernetes_name(template.pool)}
    own = template.pod.get("metadata") or {}
    return {
        "apiVersion": ARC_API_VERSION,
        "kind": "EphemeralRunner",
        "metadata": {"name": name, "labels": labels, "annotations": {POOL_KEY: template.pool}},
        "spec": {
            "githubConfigUrl": gateway_url,
            "githubConfigSecret": GATEWAY_SECRET,
            "runnerScaleSetId": scale_set_id,
            "metadata": {
                "labels": {**own.get("labels", {}), **labels},
                "annotations": own.get("annotations", {}),
            },
            # Kubernetes defaults a template to Always, which would rerun spent credentials.
            "spec": {**template.pod.get("spec", {}), "restartPolicy": "Never"},
        },
    }


def busy_status(runner: Runner) -> Json:
    status: Json = {"jobId": runner.job_uuid or str(runner.job_id or "unknown")}
    if key := runner.job_key:
        status["jobRepositoryName"] = key.repository
        status["workflowRunId"] = key.run_id
        status["jobDisplayName"] = key.name
    return {"status": status}


def gateway_secret(token_base64: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": GATEWAY_SECRET, "labels": MANAGED_BY},
        "data": {"github_token": token_base64},
    }


def _pool_of(item: Json) -> str:
    return str((item["metadata"].get("annotations") or {}).get(POOL_KEY, ""))


def _short(text: object) -> str | None:
    return str(text).strip()[:_DETAIL_LENGTH] if text else None
