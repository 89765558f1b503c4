"""Builds the pod specs of each container mode, following ARC's chart and the container hooks."""

from autoscaler.fleet import Pool, Resources
from autoscaler.fleet.overrides import (
    DIND_CONTAINER,
    DIND_INIT_CONTAINER,
    HOOK_INIT_CONTAINER,
    JOB_CONTAINER,
    RUNNER_CONTAINER,
)
from autoscaler.fleet.quantities import format_quantity, format_resources
from autoscaler.fleet.restricted import RUNNER_USER_ID
from autoscaler.manifests.manifest import Manifest, without_blanks
from autoscaler.model.objects import JOB_POD_KEY

_HOME = "/home/runner"
RUNNER_GROUP_ID = 1001
_DOCKER_GROUP_ID = "123"
_DOCKER_SOCKET = "unix:///var/run/docker.sock"
_HOOK_FOLDER = "/etc/job-pod"
_HOOK_FILE = "template.json"
_WORK = {"name": "work", "mountPath": f"{_HOME}/_work"}


def requirements(resources: Resources) -> Manifest:
    """Set limits equal to requests, so that a job behaves alike on a full node and an empty one."""
    quantities = format_resources(resources)
    return without_blanks({"requests": quantities, "limits": quantities})


def runner_spec(pool: Pool) -> Manifest:
    runner = {
        "name": RUNNER_CONTAINER,
        "image": pool.image,
        "command": [f"{_HOME}/run.sh"],
        "resources": requirements(pool.runner_resources if pool.has_job_pod else pool.resources),
    }
    if pool.container_mode == "dind":
        return _with_docker(runner, pool)
    return _with_hooks(runner, pool) if pool.has_job_pod else {"containers": [runner]}


def job_spec(pool: Pool) -> Manifest:
    """The spec of the hook template, which the hooks merge into the job's pod."""
    job = {"name": JOB_CONTAINER, "resources": requirements(pool.resources)}
    if pool.container_mode == "kubernetes":
        return {"containers": [job]}
    # The hook's own init container has no resources, so its pod is never Guaranteed. A template can
    # replace that container but cannot amend it. The replacement has the job's size, so it does not
    # make the pod any larger.
    no_devices = {name: amount for name, amount in pool.resources.items() if "/" not in name}
    externals = {
        "name": HOOK_INIT_CONTAINER,
        "image": pool.image,
        "command": ["sh", "-c", f"mv {_HOME}/externals/* /mnt/externals/"],
        "resources": requirements(no_devices or pool.resources),
        "securityContext": {"runAsUser": RUNNER_USER_ID, "runAsGroup": RUNNER_GROUP_ID},
        "volumeMounts": [{"name": "externals", "mountPath": "/mnt/externals"}],
    }
    return {
        # This replaces the hook's own securityContext, so it repeats the hook's fsGroup.
        "securityContext": {"fsGroup": RUNNER_GROUP_ID},
        "initContainers": [externals],
        # The hook would start the container in the workspace, which the container runtime would
        # then create with root as its owner.
        "containers": [job | {"workingDir": "/__w"}],
    }


def _with_docker(runner: Manifest, pool: Pool) -> Manifest:
    socket = {"name": "dind-sock", "mountPath": "/var/run"}
    externals = {
        "name": DIND_INIT_CONTAINER,
        "image": pool.image,
        "command": ["cp"],
        "args": ["-r", f"{_HOME}/externals/.", f"{_HOME}/tmpDir/"],
        "resources": requirements(pool.dind.resources),
        "volumeMounts": [{"name": "dind-externals", "mountPath": f"{_HOME}/tmpDir"}],
    }
    own, limits = pool.dind.resources, pool.docker_limits
    daemon = {
        "name": DIND_CONTAINER,
        "image": pool.dind.image,
        "args": ["dockerd", f"--host={_DOCKER_SOCKET}", "--group=$(DOCKER_GROUP_GID)"],
        "env": _env(DOCKER_GROUP_GID=_DOCKER_GROUP_ID),
        "resources": without_blanks(
            {"requests": format_resources(own), "limits": format_resources(limits)}
        ),
        "securityContext": {"privileged": True},
        "restartPolicy": "Always",  # a sidecar: up before the runner, and gone with it
        "startupProbe": {
            "exec": {"command": ["docker", "info"]},
            "failureThreshold": 24,
            "periodSeconds": 5,
        },
        "volumeMounts": [
            _WORK,
            socket,
            {"name": "dind-externals", "mountPath": f"{_HOME}/externals"},
        ],
    }
    env = _env(DOCKER_HOST=_DOCKER_SOCKET, RUNNER_WAIT_FOR_DOCKER_IN_SECONDS="120")
    return {
        "initContainers": [externals, daemon],
        "containers": [runner | {"env": env, "volumeMounts": [_WORK, socket]}],
        "volumes": [
            {"name": name, "emptyDir": {}} for name in ("dind-sock", "dind-externals", "work")
        ],
    }


def _with_hooks(runner: Manifest, pool: Pool) -> Manifest:
    """Build the runner's pod for the Kubernetes modes.

    The hook template is an annotation of this same pod, so the two always change together.
    """
    shared = pool.container_mode == "kubernetes"
    own_name = {"fieldRef": {"fieldPath": "metadata.name"}}
    env = [
        *_env(
            ACTIONS_RUNNER_CONTAINER_HOOKS=f"{_HOME}/{'k8s' if shared else 'k8s-novolume'}/index.js"
        ),
        {"name": "ACTIONS_RUNNER_POD_NAME", "valueFrom": own_name},
        *_env(
            ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER="true",
            ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE=f"{_HOOK_FOLDER}/{_HOOK_FILE}",
        ),
    ]
    template = {
        "path": _HOOK_FILE,
        "fieldRef": {"fieldPath": f"metadata.annotations['{JOB_POD_KEY}']"},
    }
    volumes = [{"name": "job-pod", "downwardAPI": {"items": [template]}}]
    mounts = [{"name": "job-pod", "mountPath": _HOOK_FOLDER, "readOnly": True}]
    if not shared:
        env += _env(ACTIONS_RUNNER_IMAGE=pool.image)
        return {"containers": [runner | {"env": env, "volumeMounts": mounts}], "volumes": volumes}

    # Without this, the hook binds the job's pod to the node itself, and a full node fails the job.
    env += _env(ACTIONS_RUNNER_USE_KUBE_SCHEDULER="true")
    claim = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": pool.work_volume.storage_class,
        "resources": {"requests": {"storage": format_quantity("memory", pool.work_volume.size)}},
    }
    work = {"name": "work", "ephemeral": {"volumeClaimTemplate": {"spec": without_blanks(claim)}}}
    return {
        "securityContext": {"fsGroup": RUNNER_GROUP_ID},  # a new volume belongs to root
        "containers": [runner | {"env": env, "volumeMounts": [_WORK, *mounts]}],
        "volumes": [work, *volumes],
    }


def _env(**variables: str) -> list[Manifest]:
    return [{"name": name, "value": value} for name, value in variables.items()]
