"""Translate between Kubernetes objects and our vocabulary."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from autoscaler.clusters.api import Json
from autoscaler.fleet.names import kubernetes_name
from autoscaler.fleet.overrides import RUNNER_CONTAINER
from autoscaler.model.clusters import ENDED, Phase, Placeholder, Sighting
from autoscaler.model.objects import (
    ARC_API_VERSION,
    DO_NOT_EVICT,
    GATEWAY_SECRET,
    MANAGED_BY,
    PLACEHOLDER_KEY,
    POOL_KEY,
    RENEWED_PLACEHOLDER_CLASS,
)
from autoscaler.model.runners import Runner

PLACEHOLDER_SUFFIX = "-hold"
JOB_POD_SUFFIX = "-workflow"  # the container hooks' choice

_KEPT_BY_ARC = {"Succeeded": Phase.SUCCEEDED, "Failed": Phase.FAILED, "Outdated": Phase.OUTDATED}
_EXIT_CODES = {0: Phase.SUCCEEDED, 7: Phase.OUTDATED}
_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_DETAIL_LENGTH = 300


def runners_path(namespace: str) -> str:
    return f"/apis/{ARC_API_VERSION}/namespaces/{namespace}/ephemeralrunners"


def core_path(namespace: str, kind: str) -> str:
    return f"/api/v1/namespaces/{namespace}/{kind}"


@dataclass(frozen=True, slots=True)
class PodState:
    phase: Phase
    detail: str | None = None
    ended_at: float | None = None
    node: str | None = None
    pull_failing: bool = False
    evicted: bool = False


@dataclass(frozen=True)
class Template:
    pool: str
    pod: Json
    placeholder: Json | None = None
    """The spec of its placeholder, if its pool reserves."""

    @property
    def shares_node(self) -> bool:
        """Whether the runner's pod must be on the node that is held for its job."""
        containers = (self.placeholder or {}).get("containers", ())
        return any(container["name"] == RUNNER_CONTAINER for container in containers)


def placeholder_name(runner: str) -> str:
    return runner + PLACEHOLDER_SUFFIX


def read_template(item: Json) -> Template:
    placeholder = None
    with suppress(KeyError, ValueError, TypeError):
        spec = json.loads(item["metadata"]["annotations"][PLACEHOLDER_KEY])
        placeholder = spec if all(container["name"] for container in spec["containers"]) else None
    return Template(_pool_of(item), item.get("template") or {}, placeholder)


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
    state = replace(_condition(item), node=(item.get("spec") or {}).get("nodeName"))
    if state.phase not in ENDED and (detail := _lost(item)):
        evicted = "deletionTimestamp" in item.get("metadata", ())
        return replace(state, phase=Phase.LOST, detail=detail, evicted=evicted)
    return state


def _lost(pod: Json) -> str | None:
    """The status of a pod on a dead node says for good that its containers run."""
    if "deletionTimestamp" in pod.get("metadata", ()):
        return "its pod is being deleted"
    conditions = {c["type"]: c for c in (pod.get("status") or {}).get("conditions") or ()}
    ready, containers = conditions.get("Ready", {}), conditions.get("ContainersReady", {})
    unready = (ready.get("status"), containers.get("status")) == ("False", "True")
    gated = ready.get("reason") == "ReadinessGatesNotReady"
    return "its node is not ready" if unready and not gated else None


def _condition(item: Json) -> PodState:
    status = item.get("status") or {}
    states = {
        container["name"]: container.get("state") or {}
        for kind in ("initContainerStatuses", "containerStatuses")
        for container in status.get(kind) or ()
    }
    if ended := states.get(RUNNER_CONTAINER, {}).get("terminated"):
        code = ended.get("exitCode", 1)
        detail = f"the runner exited with {code}" if code else None
        at = ended.get("finishedAt") and datetime.fromisoformat(ended["finishedAt"]).timestamp()
        return PodState(_EXIT_CODES.get(code, Phase.FAILED), detail, at)
    if status.get("phase") == "Failed":
        return PodState(Phase.FAILED, _short(status.get("message") or status.get("reason")))
    if "running" in states.get(RUNNER_CONTAINER, {}):
        return PodState(Phase.RUNNING)
    for condition in status.get("conditions") or ():
        if condition.get("type") == "PodScheduled" and condition.get("reason") == "Unschedulable":
            return PodState(Phase.UNSCHEDULABLE, _short(condition.get("message")))
    for state in states.values():
        if (wait := state.get("waiting")) and wait.get("reason") not in _ORDINARY_WAITS:
            detail = _short(f"{wait.get('reason')} {wait.get('message', '')}")
            return PodState(
                Phase.PENDING, detail, pull_failing=wait.get("reason") in _PULL_FAILURES
            )
    return PodState(Phase.PENDING)


def with_pods(runner: Sighting, pod: PodState | None, job_pod: PodState | None) -> Sighting:
    runner = replace(runner, has_pod=bool(pod), job_pod_placed=bool(job_pod and job_pod.node))
    if pod is None or runner.phase in ENDED:
        return runner
    if pod.phase is Phase.FAILED and not runner.marked_busy:
        return replace(runner, detail=pod.detail)  # ARC will start another pod
    detail = pod.detail or (job_pod and job_pod.detail and f"its job's pod: {job_pod.detail}")
    return replace(
        runner,
        phase=pod.phase,
        detail=detail or None,
        ended_at=pod.ended_at,
        pull_failing=pod.pull_failing,
        evicted=pod.evicted,
        job_pod_unschedulable=bool(job_pod and job_pod.phase is Phase.UNSCHEDULABLE),
    )


def as_placeholder(namespace: str, pod: PodState) -> Placeholder:
    unschedulable = (pod.detail or "no node fits") if pod.phase is Phase.UNSCHEDULABLE else None
    return Placeholder(namespace, pod.node, unschedulable, pod.phase in (*ENDED, Phase.LOST))


def placeholder_pod(runner: Runner, template: Template) -> Json:
    assert template.placeholder
    spec = template.placeholder
    if runner.created:
        # It replaces one that was evicted, so it outranks newcomers, and is for the job alone.
        containers = [c for c in spec["containers"] if c["name"] != RUNNER_CONTAINER]
        spec = spec | {"containers": containers, "priorityClassName": RENEWED_PLACEHOLDER_CLASS}
        spec = _pinned(spec, runner.node if template.shares_node else None)
    metadata = {
        "name": placeholder_name(runner.name),
        "labels": {**MANAGED_BY, PLACEHOLDER_KEY: runner.name},
        "annotations": DO_NOT_EVICT,
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _pinned(spec: Json, node: str | None) -> Json:
    """Through the scheduler, which `nodeName` would bypass, and with it preemption."""
    if node is None:
        return spec
    affinity = spec.get("affinity", {})
    nodes = affinity.get("nodeAffinity", {})
    field = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    terms = [term | field for term in nodes.get(_REQUIRED, {}).get("nodeSelectorTerms") or [{}]]
    nodes = nodes | {_REQUIRED: {"nodeSelectorTerms": terms}}
    return spec | {"affinity": affinity | {"nodeAffinity": nodes}}


def template_flaw(template: Template) -> str | None:
    """What ARC needs and the CRD does not check."""
    containers = template.pod.get("spec", {}).get("containers", ())
    if not any(container.get("name") == RUNNER_CONTAINER for container in containers):
        return f"it has no container named '{RUNNER_CONTAINER}'"
    return None


def ephemeral_runner(
    name: str, template: Template, scale_set_id: int, gateway_url: str, node: str | None = None
) -> Json:
    # ARC lets the pod's own labels win, so ours go there too: the pod watch selects by them.
    labels = {**MANAGED_BY, POOL_KEY: kubernetes_name(template.pool)}
    own = template.pod.get("metadata") or {}
    spec = _pinned(template.pod.get("spec", {}), node if template.shares_node else None)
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
            "spec": {**spec, "restartPolicy": "Never"},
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
