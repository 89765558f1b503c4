"""Renders the stock ARC folder: a root Application, and an Application for each scale set."""

from itertools import groupby
from pathlib import PurePosixPath

from autoscaler.fleet import Fleet
from autoscaler.fleet.names import kubernetes_name
from autoscaler.gitops.addons import arc
from autoscaler.gitops.argo.repository import GitLocation
from autoscaler.gitops.argo_names import HUB_DESTINATION, application_name, destination
from autoscaler.gitops.folder import Files
from autoscaler.manifests.manifest import Manifest, manifest
from autoscaler.manifests.yaml_text import to_yaml
from autoscaler.migration.stock.plan import StockSet, stock_sets
from autoscaler.migration.stock.values import chart_values, namespace_manifests

NAME = "stock-arc"

_ARGO = "argoproj.io"
_PROPAGATION = "background"  # foreground deletion would kill a scale set's busy pods at once
_ROOT_PROJECT = f"{NAME}-root"


def folder_in_repository(fleet: Fleet) -> PurePosixPath:
    return GitLocation.of(fleet).folder.parent / NAME


def stock_arc_files(fleet: Fleet) -> Files:
    sets = stock_sets(fleet)
    files = {"root.yaml": _root(fleet), "applications/project.yaml": [_project(fleet, sets)]}
    for cluster, group in groupby(sets, lambda stock: stock.cluster):
        own, folder = list(group), f"clusters/{kubernetes_name(cluster)}"
        one_each = {stock.namespace: stock for stock in own}.values()
        files[f"{folder}/namespaces.yaml"] = [
            each for stock in one_each for each in namespace_manifests(fleet, stock)
        ]
        files[f"applications/{kubernetes_name(cluster)}.cluster.yaml"] = [
            _namespaces(fleet, own[0], folder),
            *(_scale_set(fleet, stock) for stock in own),
        ]
    return {path: to_yaml(manifests) for path, manifests in files.items()}


def _root(fleet: Fleet) -> list[Manifest]:
    hub = HUB_DESTINATION | {"namespace": fleet.gitops.argocd_namespace}
    kinds = [{"group": _ARGO, "kind": kind} for kind in ("AppProject", "Application")]
    project = {
        "sourceRepos": [GitLocation.of(fleet).url],
        "destinations": [hub],
        "namespaceResourceWhitelist": kinds,
    }
    source = _in_git(fleet, "applications")
    return [
        _argo(fleet, "AppProject", _ROOT_PROJECT, project),
        _cascading(_application(fleet, NAME, source, hub, project=_ROOT_PROJECT)),
    ]


def _project(fleet: Fleet, sets: list[StockSet]) -> Manifest:
    places = {(stock.cluster, stock.namespace): _place(fleet, stock) for stock in sets}
    spec = {
        "sourceRepos": [GitLocation.of(fleet).url, arc.REPOSITORY],
        "destinations": list(places.values()),
        "clusterResourceWhitelist": [{"group": "", "kind": "Namespace"}],
    }
    return _argo(fleet, "AppProject", NAME, spec, wave=-2)


def _namespaces(fleet: Fleet, first: StockSet, folder: str) -> Manifest:
    name = application_name(first.cluster, NAME)
    return _application(fleet, name, _in_git(fleet, folder), _place(fleet, first), wave=-1)


def _scale_set(fleet: Fleet, stock: StockSet) -> Manifest:
    source = {
        "repoURL": arc.REPOSITORY,
        "chart": "gha-runner-scale-set",
        "targetRevision": fleet.clusters[stock.cluster].arc.version,
        "helm": {"releaseName": NAME, "valuesObject": chart_values(fleet, stock)},
    }
    name = application_name(stock.cluster, f"stock-set-{stock.pool}")
    return _cascading(_application(fleet, name, source, _place(fleet, stock)))


def _application(
    fleet: Fleet, name: str, source: Manifest, place: Manifest, project: str = NAME, wave: int = 0
) -> Manifest:
    policy = {
        "automated": {"prune": True, "selfHeal": True},
        "syncOptions": [f"PrunePropagationPolicy={_PROPAGATION}"],
        "retry": {"limit": 10, "backoff": {"duration": "5s", "factor": 2, "maxDuration": "1m"}},
    }
    spec = {"project": project, "source": source, "destination": place, "syncPolicy": policy}
    return _argo(fleet, "Application", name, spec, wave)


def _argo(fleet: Fleet, kind: str, name: str, spec: Manifest, wave: int = 0) -> Manifest:
    order = {f"argocd.{_ARGO}/sync-wave": str(wave)} if wave else None
    namespace = fleet.gitops.argocd_namespace
    return manifest(f"{_ARGO}/v1alpha1", kind, name, namespace, annotations=order) | {"spec": spec}


def _cascading(application: Manifest) -> Manifest:
    """Make deleting an Application delete its resources. ARC lets running jobs finish first."""
    finalizers = {"finalizers": [f"resources-finalizer.argocd.{_ARGO}/{_PROPAGATION}"]}
    return application | {"metadata": application["metadata"] | finalizers}


def _place(fleet: Fleet, stock: StockSet) -> Manifest:
    return destination(fleet, stock.cluster) | {"namespace": stock.namespace}


def _in_git(fleet: Fleet, folder: str) -> Manifest:
    path = str(folder_in_repository(fleet) / folder)
    return {
        "repoURL": GitLocation.of(fleet).url,
        "targetRevision": fleet.gitops.branch,
        "path": path,
    }
