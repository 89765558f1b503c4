"""Builds a probe's pod: placed and sized like a job's, but without a job's secrets or volumes."""

import math
from collections.abc import Sequence

from autoscaler.arc import probe_script
from autoscaler.arc.affinity import pinned
from autoscaler.arc.objects import Template
from autoscaler.fleet.names import kubernetes_name
from autoscaler.fleet.overrides import JOB_CONTAINER, RUNNER_CONTAINER
from autoscaler.kube.api import Json
from autoscaler.kube.untrusted import part, parts
from autoscaler.model.objects import (
    DO_NOT_EVICT,
    MANAGED_BY,
    PATIENT_CLASS,
    POOL_KEY,
    PROBE_KEY,
    RESERVED_CLASS,
)

PROBE_CONTAINER = "probe"

_LIBRARIES = "LD_LIBRARY_PATH"
_NODE_CHOICE = ("nodeSelector", "tolerations", "affinity", "schedulerName")
_RUNTIME_SETTINGS = (
    "priorityClassName",
    "runtimeClassName",
    "resourceClaims",
    "hostNetwork",
    "hostUsers",
    "hostAliases",
    "dnsPolicy",
    "dnsConfig",
)


def probe_pod(
    name: str,
    template: Template,
    node: str | None,
    targets: Sequence[str],
    seconds: float,
    now: float,
) -> Json:
    """Builds the pod. Raises ValueError if a target or the template is invalid."""
    own = part(template.pod, "spec")
    runner = _container(own, RUNNER_CONTAINER)
    job_pod = template.job_pod()
    like = part(job_pod or template.pod, "spec")
    job = _container(like, JOB_CONTAINER) if job_pod else runner
    # A job that shares its runner's volume goes to its runner's node.
    shares_node = any(volume.get("name") == "work" for volume in parts(own.get("volumes")))
    container = {
        "name": PROBE_CONTAINER,
        **_only(runner, "image", "imagePullPolicy"),
        **_only(job, "resources"),
        **_driver_environment(job),
        "command": list(probe_script.COMMAND),
        "args": probe_script.arguments(targets),
        # A privileged container would see every GPU of the node.
        "securityContext": part(runner, "securityContext") | {"privileged": False},
    }
    spec = {
        **_only(own if shares_node else like, *_NODE_CHOICE),
        **_only(like, *_RUNTIME_SETTINGS),
        **_only(own, "securityContext", "imagePullSecrets"),
        "containers": [container],
        "restartPolicy": "Never",
        "activeDeadlineSeconds": max(math.ceil(seconds), 1),
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
    }
    if spec.get("priorityClassName") == RESERVED_CLASS:  # it would evict a runner's placeholder
        spec["priorityClassName"] = PATIENT_CLASS
    labels = part(job_pod or template.pod, "metadata", "labels") | MANAGED_BY
    labels |= {POOL_KEY: kubernetes_name(template.pool), PROBE_KEY: str(math.ceil(now + seconds))}
    metadata = {"name": name, "labels": labels, "annotations": DO_NOT_EVICT}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pinned(spec, node)}


def _driver_environment(job: Json) -> Json:
    """Copies the job's library path, so that the probe finds the GPU driver only if a job would."""
    env = [_only(v, "name", "value") for v in parts(job.get("env")) if v.get("name") == _LIBRARIES]
    return {"env": env} if env else {}


def _container(spec: Json, name: str) -> Json:
    for container in parts(spec.get("containers")):
        if container.get("name") == name:
            return container
    raise ValueError(f"the template has no container named '{name}'")


def _only(source: Json, *keys: str) -> Json:
    return {key: source[key] for key in keys if key in source}
