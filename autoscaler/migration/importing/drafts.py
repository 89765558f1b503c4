"""Converts one stock scale set into a draft pool: pool keys, plus overrides for the rest."""

import json
import re
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from autoscaler.fleet import Fleet, Pool, findings
from autoscaler.fleet.overrides import (
    DIND_CONTAINER,
    DIND_INIT_CONTAINER,
    JOB_CONTAINER,
    RUNNER_CONTAINER,
    Pod,
    added_containers,
    typed,
)
from autoscaler.fleet.problems import BadValueError, dotted
from autoscaler.fleet.quantities import format_resources, parse_quantity
from autoscaler.fleet.schema.pools import (
    DEFAULT_DIND_IMAGE,
    DEFAULT_RUNNER_IMAGE,
    RUNNER_REPOSITORY,
)
from autoscaler.manifests.manifest import without_blanks
from autoscaler.manifests.templates import Templates
from autoscaler.migration.importing.documents import Document, at, named
from autoscaler.migration.importing.layers import beyond
from autoscaler.migration.importing.modes import container_mode, take_hook_template
from autoscaler.migration.importing.notes import NoteKind, Notes, UnimportableError
from autoscaler.migration.importing.scale_sets import ImportedScaleSet
from autoscaler.model.objects import JOB_POD_KEY

_MOVING_RUNNER_IMAGES = ("ghcr.io/actions/actions-runner", "ghcr.io/actions/actions-runner:latest")
_CHARTS_RUNNER = {
    "name": RUNNER_CONTAINER,
    "image": _MOVING_RUNNER_IMAGES[1],
    "command": ["/home/runner/run.sh"],
}
_CHARTS_DAEMON_IMAGE = "docker:dind"
_CHARTS_ACCOUNT = re.compile(r".+-gha-(rs|runner-scale-set)-(no-permission|kube-mode)")
_NEEDS_CONTAINER = "ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER"
_GUESSED_SIZE = {"cpu": "2", "memory": "8Gi"}
_GUESSED_SIDECAR = {"cpu": "100m", "memory": "128Mi"}


@dataclass(frozen=True)
class Draft:
    """The pool that one stock scale set would become, before similar ones are merged."""

    scale_set: ImportedScaleSet
    keys: dict[str, Any]
    """The pool's keys, which are the same on all of its clusters."""
    pods: dict[str, Pod]
    """`runner_pod` and `job_pod`, which may differ from cluster to cluster."""


def draft(scale_set: ImportedScaleSet, config_maps: list[Document], notes: Notes) -> Draft:
    """Convert a scale set. If it cannot be imported, raise UnimportableError and add no note."""
    drafter = _Drafter(scale_set, config_maps)
    try:
        result = drafter.run()
    except BadValueError as error:
        raise UnimportableError(f"{error.message}. {error.fix}") from None
    except ValidationError as error:
        finding = next(iter(findings.explain(error)))
        raise UnimportableError(
            f"{dotted(finding.path[2:])}: {finding.message}. {finding.fix}"
        ) from None
    for kind, message in drafter.remarks:
        notes.add(kind, message, str(scale_set))
    return result


class _Drafter:
    def __init__(self, scale_set: ImportedScaleSet, config_maps: list[Document]) -> None:
        self.remarks: list[tuple[NoteKind, str]] = []
        self._set, self._keys = scale_set, dict[str, Any]()
        self._config_maps = [
            each
            for each in config_maps
            if scale_set.namespace
            in (None, at(each, "metadata").get("namespace", scale_set.namespace))
        ]

    def run(self) -> Draft:
        pod = self._pod(self._set.template)
        spec = pod["spec"]
        spec.setdefault("containers", [deepcopy(_CHARTS_RUNNER)])
        if not (runner := named(spec["containers"], RUNNER_CONTAINER)):
            raise UnimportableError("no container is called 'runner'. Give the runner's that name.")
        if at(spec, "nodeSelector").get("kubernetes.io/os", "linux") != "linux":
            raise UnimportableError("only Linux runners are supported. Keep it on stock ARC.")
        mode = str(self._set.container_mode.get("type") or container_mode(spec))
        self._take_image(runner)
        runner.setdefault("command", None)  # so that the image's own entry point runs

        pods = {"runner_pod": pod}
        if mode.startswith("kubernetes"):
            self._take_size(runner, "runner_resources")
            pods["job_pod"] = self._job_pod(pod, mode)
            self._add_work_volume(spec, mode)
            self._keep_plain_jobs(runner)
        else:
            self._take_size(runner, "resources")
            if "resources" not in self._keys:
                self._guess_size()
        if mode == "dind":
            self._take_docker(spec)
        else:
            self._free_our_names(spec)
        if mode != "none":
            self._keys["container_mode"] = mode
        for each in pods.values():
            self._size_sidecars(each)

        ours = self._our_pods()
        rests = without_blanks({key: beyond(_pruned(pods[key]), ours[key]) for key in pods})
        names = {"scale_set_name": self._set.name, "labels": list(self._set.labels)}
        Fleet.model_validate(_fleet_of(self._keys | rests | names))
        return Draft(self._set, self._keys, rests)

    def _change(self, message: str) -> None:
        self.remarks.append((NoteKind.CHANGED, message))

    def _pod(self, template: Document) -> Pod:
        if not isinstance(template.get("spec", {}), dict):
            raise UnimportableError(
                "its pod's 'spec' is not a mapping. Write 'key: value' lines under it."
            )
        metadata = {key: at(template, "metadata", key) for key in ("labels", "annotations")}
        pod: Pod = typed({"metadata": metadata, "spec": at(template, "spec")})
        spec = pod["spec"]
        if spec.pop("resources", None):
            self.remarks.append(
                (NoteKind.LEFT_OUT, "The pod's own 'resources': size its containers.")
            )
        account = str(spec.pop("serviceAccountName", None) or spec.pop("serviceAccount", ""))
        if account and not _CHARTS_ACCOUNT.fullmatch(account):
            spec["serviceAccountName"] = account
            spec.setdefault("automountServiceAccountToken", True)
        return pod

    def _take_image(self, runner: Pod) -> None:
        image = str(runner.pop("image", ""))
        if not image:
            raise UnimportableError("the runner's container has no image. Give it one.")
        if (echo := {"name": "ACTIONS_RUNNER_IMAGE", "value": image}) in runner.get("env", ()):
            runner["env"].remove(echo)  # the rendered pod sets this from the pool's image
        if image in _MOVING_RUNNER_IMAGES:
            self._change("The runner's image was 'latest', and now follows releases by version.")
            return
        self._keys["image"] = image
        if image.startswith(f"{RUNNER_REPOSITORY}:"):
            message = "GitHub will retire the pinned runner. Remove 'image' to follow its releases."
            self.remarks.append((NoteKind.TO_DO, message))

    def _take_size(self, container: Pod, key: str) -> None:
        requests, limits = _take_resources(container)
        if requests != limits:
            # Prefer the limit: an oversized runner waits visibly, but an undersized one fails jobs.
            self._change(
                f"Requests and limits differed. '{key}' sets both: "
                "to the limit, or to the request where there was no limit."
            )
        if size := requests | limits:
            self._keys[key] = format_resources(size)

    def _guess_size(self) -> None:
        self._keys["resources"] = dict(_GUESSED_SIZE)
        self.remarks.append(
            (NoteKind.TO_DO, "Jobs had no size, so 'resources' is a guess: set it.")
        )

    def _size_unsized_job(self, mode: str) -> None:
        """Choose a size for a job pod that has none.

        A large runner is assumed to be holding room on the node for its job's pod, so the job gets
        that size.
        """
        cpus = parse_quantity(self._keys.get("runner_resources", {}).get("cpu", 0))
        if mode != "kubernetes" or cpus < parse_quantity(_GUESSED_SIZE["cpu"]):
            self._guess_size()
            return
        self._keys["resources"] = self._keys.pop("runner_resources")
        self._change(
            "The job's pod had no size, and now has the runner's. "
            "If some jobs run without 'container:', raise 'runner_resources'."
        )

    def _take_docker(self, spec: Pod) -> None:
        daemon = named([*spec.get("initContainers", ()), *spec["containers"]], DIND_CONTAINER)
        externals = named(spec.get("initContainers"), DIND_INIT_CONTAINER)
        for kind in ("initContainers", "containers"):
            spec[kind] = [c for c in spec.get(kind, ()) if c not in (daemon, externals)]
        if self._set.container_mode.get("type"):  # the chart makes its own, whatever values say
            daemon = externals = {}
        docker = {}
        if (image := daemon.pop("image", _CHARTS_DAEMON_IMAGE)) == _CHARTS_DAEMON_IMAGE:
            self._change(f"Docker's image was '{image}', and is now {DEFAULT_DIND_IMAGE}.")
        elif image != DEFAULT_DIND_IMAGE:
            docker["image"] = image
        requests, limits = _take_resources(daemon)
        if size := limits | requests:
            docker["resources"] = format_resources(size)
        self._change("Docker may use as much as the pool's 'resources', or its own request.")
        if docker:
            self._keys["dind"] = docker
        if at(daemon, "startupProbe").get("initialDelaySeconds") == 0:
            del daemon["startupProbe"]["initialDelaySeconds"]
        _take_resources(externals)
        if "command" in externals:  # older charts put the arguments there
            externals.setdefault("args", None)
        runner_images = (self._keys.get("image", DEFAULT_RUNNER_IMAGE), *_MOVING_RUNNER_IMAGES)
        if externals.pop("image", runner_images[0]) not in runner_images:
            self._change(f"Container '{DIND_INIT_CONTAINER}' now runs the runner's image.")
        spec["initContainers"][:0] = filter(None, (externals, daemon))

    def _free_our_names(self, spec: Pod) -> None:
        for container in (*spec.get("initContainers", ()), *spec["containers"]):
            if (name := container["name"]) in (DIND_CONTAINER, DIND_INIT_CONTAINER):
                container["name"] = f"own-{name}"
                self._change(f"Container '{name}' is not the chart's, and is now 'own-{name}'.")

    def _job_pod(self, runner_pod: Pod, mode: str) -> Pod:
        template = take_hook_template(runner_pod, self._config_maps)
        if template is None:
            message = "The hook template: import its ConfigMap as well, and no other of its name."
            self.remarks.append((NoteKind.LEFT_OUT, message))
        pod = self._pod(template or {})
        job = named(pod["spec"].get("containers"), JOB_CONTAINER)
        self._take_size(job, "resources")
        if "resources" not in self._keys:
            self._size_unsized_job(mode)
        if job.pop("image", None):
            self.remarks.append(
                (NoteKind.LEFT_OUT, "The hook template's image: the workflow's runs.")
            )
        if mode == "kubernetes-novolume" and pod["spec"].pop("initContainers", None):
            message = "The hook template's initContainers: ours has its own fs-init."
            self.remarks.append((NoteKind.LEFT_OUT, message))
        return pod

    def _keep_plain_jobs(self, runner: Pod) -> None:
        """Keep accepting jobs without `container:`, if the stock pod did.

        The chart's modes and ours refuse such jobs by default, but a hand-written pod accepts them.
        """
        env = runner.get("env", [])
        if not (self._set.container_mode.get("type") or named(env, _NEEDS_CONTAINER)):
            runner["env"] = [*env, {"name": _NEEDS_CONTAINER, "value": "false"}]

    def _add_work_volume(self, spec: Pod, mode: str) -> None:
        claim = typed(at(self._set.container_mode, "kubernetesModeWorkVolumeClaim"))
        if mode == "kubernetes" and claim and not named(spec.get("volumes"), "work"):
            work = {"name": "work", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}
            spec["volumes"] = [work, *spec.get("volumes", ())]

    def _size_sidecars(self, pod: Pod) -> None:
        for container, _ in added_containers(pod):
            name = container["name"]
            if not container.get("image"):
                raise UnimportableError(f"container '{name}' has no image. Give it one.")
            if not any(at(container, "resources", key) for key in ("requests", "limits")):
                container["resources"] = {"requests": dict(_GUESSED_SIDECAR)}
                message = f"Container '{name}' had no size, so its request is a guess: set it."
                self.remarks.append((NoteKind.TO_DO, message))

    def _our_pods(self) -> dict[str, Pod]:
        fleet = Fleet.model_validate(_fleet_of(self._keys))
        usual = Pool.model_validate({"resources": self._keys["resources"]})
        for key in ("runner_resources", "dind"):
            if getattr(fleet.pools["pool"], key) == getattr(usual, key):
                self._keys.pop(key, None)
        runner = Templates(fleet, "cluster", "pool").pod_template()["template"]
        job = json.loads(runner["metadata"]["annotations"].get(JOB_POD_KEY, "{}"))
        return {"runner_pod": runner, "job_pod": job}


def _fleet_of(pool: dict[str, Any]) -> dict[str, Any]:
    return {
        "version": "1",
        "github": {"url": "https://github.com/example-org"},
        "clusters": {"cluster": {"pools": {"pool": {}}}},
        "pools": {"pool": pool},
    }


def _take_resources(container: Pod) -> tuple[dict[str, int], dict[str, int]]:
    """Remove and return a container's requests and limits.

    A missing request defaults to the limit.
    """
    resources = container.pop("resources", {})
    usual = {key: at(resources, key) for key in ("requests", "limits") if key in at(resources)}
    if resources != usual:
        raise UnimportableError(
            "a pool carries only requests and limits of a container's resources."
        )
    requests, limits = (
        {name: parse_quantity(amount) for name, amount in at(resources, key).items()}
        for key in ("requests", "limits")
    )
    return limits | requests, limits


def _pruned(pod: Pod) -> Pod:
    """Drop the empty lists and mappings that mean nothing, but not ones such as `emptyDir: {}`."""

    def lean(mapping: Pod) -> Pod:
        return {key: value for key, value in mapping.items() if value not in ({}, [])}

    spec = lean(pod["spec"])
    for kind in spec.keys() & {"containers", "initContainers"}:
        spec[kind] = [lean(container) for container in spec[kind]]
    return lean({"metadata": lean(pod["metadata"]), "spec": spec})
