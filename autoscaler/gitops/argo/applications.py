"""Renders the root Application, the clusters' ApplicationSets and the hub's Applications.

None has a finalizer, so deleting one deletes nothing that it delivered.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from autoscaler.fleet import Fleet
from autoscaler.gitops.argo.contents import CHART, MANIFESTS, VALUES
from autoscaler.gitops.argo.deliveries import ARC, POOLS, PartDelivery
from autoscaler.gitops.argo.objects import argo_object
from autoscaler.gitops.argo.projects import ROOT
from autoscaler.gitops.argo.repository import GitLocation
from autoscaler.gitops.argo_names import HUB_DESTINATION
from autoscaler.gitops.parts import Part
from autoscaler.manifests.manifest import Manifest
from autoscaler.model.objects import MANAGED_BY

ROOT_FOLDER, CLUSTERS_FILE, HUB_FILE = "argocd", "clusters.yaml", "hub.yaml"
ROOT_FILES = "projects.yaml", CLUSTERS_FILE, HUB_FILE

# Any ordering of Applications in Argo CD would stall on one lost cluster. So they are not ordered:
# a part that syncs before its dependencies fails, and retries with the newest commit until it
# succeeds.
_RETRY = {
    "limit": -1,
    "refresh": True,
    "backoff": {"duration": "2s", "factor": 2, "maxDuration": "1m"},
}
# A client-side apply copies each object into an annotation, which holds only 256 KiB.
_LARGE_OBJECTS = "ServerSideApply=true"


@dataclass(frozen=True)
class _Target:
    """The fields that differ between the Applications of one part."""

    folder: str
    namespace: str
    release: str
    version: str | None
    destination: Mapping[str, str]


def root_application(fleet: Fleet, repository: GitLocation) -> Manifest:
    spec = {
        "project": ROOT,
        "source": _plain(repository, ROOT_FOLDER, f"{{{','.join(ROOT_FILES)}}}"),
        "destination": HUB_DESTINATION | {"namespace": fleet.gitops.argocd_namespace},
        "syncPolicy": _sync_policy([_LARGE_OBJECTS], prune=True),
    }
    return argo_object(fleet, "Application", ROOT, spec)


def application(fleet: Fleet, repository: GitLocation, delivery: PartDelivery) -> Manifest:
    part = delivery.part
    release, version = (part.chart.release, part.chart.version) if part.chart else ("", None)
    target = _Target(delivery.folder, part.namespace, release, version, delivery.destination)
    spec = _spec(repository, delivery, target)
    return argo_object(fleet, "Application", delivery.application, spec)


def application_set(
    fleet: Fleet, repository: GitLocation, group: Sequence[PartDelivery]
) -> Manifest:
    first = group[0]
    target = _Target(
        "{{.folder}}", "{{.namespace}}", "{{.release}}", "{{.version}}", {"name": "{{.cluster}}"}
    )
    as_text = replace(repository, url=_escaped(repository.url), branch=_escaped(repository.branch))
    spec = {
        "goTemplate": True,
        "goTemplateOptions": ["missingkey=error"],
        "generators": [{"list": {"elements": [_element(delivery) for delivery in group]}}],
        "template": {
            "metadata": {"name": "{{.application}}", "labels": MANAGED_BY},
            "spec": _spec(as_text, first, target),
        },
        "syncPolicy": {"preserveResourcesOnDeletion": True},
    }
    return argo_object(fleet, "ApplicationSet", first.group, spec)


def _element(delivery: PartDelivery) -> dict[str, str]:
    part = delivery.part
    return {
        "application": delivery.application,
        "cluster": delivery.destination["name"],
        "folder": delivery.folder,
        "namespace": part.namespace,
        **({"release": part.chart.release} if part.chart else {}),
        **({"version": part.chart.version} if part.chart and part.chart.version else {}),
    }


def _spec(repository: GitLocation, delivery: PartDelivery, target: _Target) -> Manifest:
    part = delivery.part
    is_arc = part.name == ARC
    options = [_LARGE_OBJECTS, "Prune=false", "Delete=false"] if is_arc else []
    return {
        "project": delivery.group,
        **_sources(repository, part, target),
        "destination": {**target.destination, "namespace": target.namespace},
        "syncPolicy": _sync_policy(options, prune=not is_arc, may_be_empty=part.name == POOLS),
    }


def _sources(repository: GitLocation, part: Part, target: _Target) -> Manifest:
    if part.name == POOLS:
        return {"source": _in_git(repository, target.folder)}
    manifests = _plain(repository, target.folder, MANIFESTS)
    if (chart := part.chart) is None:
        return {"source": manifests}
    origin = (
        {"repoURL": chart.repository, "chart": chart.name, "targetRevision": target.version}
        if chart.repository
        else _in_git(repository, f"{target.folder}/{CHART}")
    )
    values = f"$fleet/{repository.path(target.folder)}/{VALUES}"
    helm = {"releaseName": target.release, "valueFiles": [values]}
    return {"sources": [origin | {"helm": helm}, manifests | {"ref": "fleet"}]}


def _plain(repository: GitLocation, folder: str, files: str) -> Manifest:
    """A source that lists its files by name, so that a file that `render` did not write is
    ignored."""
    return _in_git(repository, folder) | {"directory": {"include": files}}


def _in_git(repository: GitLocation, folder: str) -> dict[str, Any]:
    path = repository.path(folder)
    return {"repoURL": repository.url, "targetRevision": repository.branch, "path": path}


def _sync_policy(options: list[str], *, prune: bool, may_be_empty: bool = False) -> Manifest:
    # Argo CD drops a false when it writes an Application back, which would then be OutOfSync.
    automated = {"selfHeal": True, "prune": prune, "allowEmpty": may_be_empty}
    return {
        "automated": {key: True for key, wanted in automated.items() if wanted},
        "syncOptions": ["ApplyOutOfSyncOnly=true", *options],
        "retry": _RETRY,
    }


def _escaped(text: str) -> str:
    """Escape text so that a Go template leaves it unchanged."""
    return text.replace("{{", '{{"{{"}}')
