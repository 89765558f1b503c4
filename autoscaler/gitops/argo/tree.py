"""Assembles all the files that `render --out` writes, with its policy violations and warnings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from autoscaler.fleet import Fleet
from autoscaler.gitops.addons import addon_notes
from autoscaler.gitops.argo.applications import (
    ROOT_FILES,
    ROOT_FOLDER,
    application,
    application_set,
    root_application,
)
from autoscaler.gitops.argo.contents import generated, part_files
from autoscaler.gitops.argo.deliveries import PartDelivery, cluster_deliveries, hub_deliveries
from autoscaler.gitops.argo.duplicates import deduplicated
from autoscaler.gitops.argo.objects import in_wave
from autoscaler.gitops.argo.projects import project, root_project
from autoscaler.gitops.argo.repository import GitLocation, repository_notes
from autoscaler.gitops.argo.tenancy import refuse_shared_namespaces, tenancy_notes
from autoscaler.gitops.folder import Files
from autoscaler.gitops.hub import hub_notes
from autoscaler.gitops.promotion import promotion_files, promotion_notes
from autoscaler.manifests.guards import guard_notes
from autoscaler.manifests.policy import Violation, violations, workload_violations


@dataclass(frozen=True)
class Tree:
    """The result of rendering a fleet for Argo CD."""

    files: Files
    violations: Sequence[Violation]
    notes: Sequence[str]
    """Warnings about what the fleet lacks. None of them prevents delivery."""


def rendered_tree(fleet: Fleet, sources: Mapping[str, str]) -> Tree:
    """Render the fleet. `sources` maps each fleet file's path to its text, in the order read."""
    refuse_shared_namespaces(fleet)
    hub = hub_deliveries(fleet, sources)
    clusters, sharing_notes = deduplicated(cluster_deliveries(fleet))
    files = {**_argo_files(fleet, hub, clusters), **promotion_files(fleet)}
    for delivery in (*hub, *clusters):
        files |= part_files(fleet, delivery)
    notes = [
        *repository_notes(fleet),
        *hub_notes(fleet),
        *tenancy_notes(fleet),
        *guard_notes(fleet),
        *addon_notes(fleet),
        *promotion_notes(fleet),
        *sharing_notes,
    ]
    return Tree(files, [*violations(fleet), *_workload_violations([*hub, *clusters])], notes)


def _argo_files(
    fleet: Fleet, hub: list[PartDelivery], clusters: list[PartDelivery]
) -> dict[str, str]:
    repository = GitLocation.of(fleet)
    by_part: dict[str, list[PartDelivery]] = {}
    for delivery in sorted(clusters, key=lambda delivery: delivery.part.name):
        by_part.setdefault(delivery.part.name, []).append(delivery)
    # The ApplicationSets go in the last wave, whose health nothing waits for, because a single
    # unregistered cluster makes them Degraded.
    last = max((delivery.part.wave for delivery in hub), default=0)
    first = min((delivery.part.wave - last for delivery in hub), default=0)
    groups = [*by_part.values(), *([delivery] for delivery in hub)]
    contents = (
        [in_wave(project(fleet, repository, group), first - 1) for group in groups],
        [application_set(fleet, repository, group) for group in by_part.values()],
        [in_wave(application(fleet, repository, each), each.part.wave - last) for each in hub],
    )
    return {
        "root.yaml": generated(
            root_project(fleet, repository), root_application(fleet, repository)
        ),
        **{
            f"{ROOT_FOLDER}/{name}": generated(*objects)
            for name, objects in zip(ROOT_FILES, contents, strict=True)
        },
    }


def _workload_violations(deliveries: Iterable[PartDelivery]) -> list[Violation]:
    """List each violation once, with all the clusters that have it."""
    found: dict[Violation, list[str]] = {}
    for delivery in deliveries:
        for violation in workload_violations(delivery.part.manifests):
            found.setdefault(violation, []).append(delivery.cluster or "the hub")
    return [replace(violation, clusters=tuple(on)) for violation, on in found.items()]
