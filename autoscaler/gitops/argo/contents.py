"""Renders the files in the folder of one Argo CD Application."""

from autoscaler.fleet import Fleet
from autoscaler.gitops.argo.deliveries import POOLS, PartDelivery
from autoscaler.gitops.promotion import promotion_components
from autoscaler.manifests.manifest import Manifest, without_blanks
from autoscaler.manifests.yaml_text import to_yaml

MANIFESTS, VALUES, CHART = "manifests.yaml", "values.yaml", "chart"

_HEAD = "# Written by 'autoscaler render'. Edit the fleet file instead.\n"


def generated(*documents: Manifest) -> str:
    return _HEAD + to_yaml(documents)


def part_files(fleet: Fleet, delivery: PartDelivery) -> dict[str, str]:
    part = delivery.part
    files = {MANIFESTS: generated(*part.manifests)}
    if part.chart:
        # Values go in a file. Inline, the ApplicationSet would expand `{{ }}`, and nulls would be
        # dropped.
        files[VALUES] = generated(dict(part.chart.values))
        files |= {f"{CHART}/{path}": text for path, text in part.chart.files.items()}
    if delivery.cluster and part.name == POOLS:
        files["kustomization.yaml"] = generated(_kustomization(fleet, delivery.cluster))
    return {f"{delivery.folder}/{path}": text for path, text in files.items()}


def _kustomization(fleet: Fleet, cluster: str) -> Manifest:
    return without_blanks(
        {
            "apiVersion": "kustomize.config.k8s.io/v1beta1",
            "kind": "Kustomization",
            "resources": [MANIFESTS],
            "components": [f"../../../{path}" for path in promotion_components(fleet, cluster)],
        }
    )
