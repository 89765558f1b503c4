"""Renders `promoted/POOL/STAGE/`: a Kustomize Component, and the image file that Kargo edits.

They are separate files, so that a change to the pool's pods rewrites the Component and keeps the
promoted image.
"""

import re

from autoscaler.fleet import Fleet, Pool
from autoscaler.fleet.names import kubernetes_name
from autoscaler.fleet.schema.promotion import TAG, repository_of
from autoscaler.gitops.folder import Files, Seed
from autoscaler.gitops.promotion.places import image_places
from autoscaler.manifests.manifest import Manifest
from autoscaler.manifests.yaml_text import to_yaml

PROMOTED = "promoted"
IMAGE_FILE = "image.yaml"
IMAGE_KEY = "data.image"

# Changing anything here but the comment would reset every fleet's promoted images.
_HEAD = """\
# Kargo edits the last line. 'autoscaler render' keeps that, until the pool's image is edited.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {name}
  annotations:
    config.kubernetes.io/local-config: "true"
data:
  declared: "{declared}"
  image: """


def promoted_pools(fleet: Fleet) -> list[str]:
    return sorted(name for name, pool in fleet.pools.items() if pool.image_policy)


def stage_folder(pool: str, stage: str) -> str:
    return f"{PROMOTED}/{kubernetes_name(pool)}/{stage}"


def promotion_files(fleet: Fleet) -> Files:
    files: dict[str, str | Seed] = {}
    for pool in promoted_pools(fleet):
        for stage, clusters in fleet.stages_of(pool).items():
            folder, places = stage_folder(pool, stage), image_places(fleet, pool, clusters)
            files[f"{folder}/kustomization.yaml"] = to_yaml([_component(pool, places.everywhere)])
            files[f"{folder}/{IMAGE_FILE}"] = _seed(pool, fleet.pools[pool])
    return files


def promotion_components(fleet: Fleet, cluster: str) -> list[str]:
    """The Components that a cluster's kustomization lists, relative to the rendered root."""
    offered, stage = fleet.clusters[cluster].pools, fleet.stage_of(cluster)
    return [stage_folder(pool, stage) for pool in promoted_pools(fleet) if pool in offered]


def _source_name(pool: str) -> str:
    return f"promoted-{kubernetes_name(pool)}"


def _component(pool: str, places: list[str]) -> Manifest:
    source = {"kind": "ConfigMap", "name": _source_name(pool), "fieldPath": IMAGE_KEY}
    template = {"kind": "PodTemplate", "name": kubernetes_name(pool)}
    return {
        "apiVersion": "kustomize.config.k8s.io/v1alpha1",
        "kind": "Component",
        "resources": [IMAGE_FILE],
        "replacements": [
            {"source": source, "targets": [{"select": template, "fieldPaths": places}]}
        ],
    }


def _seed(name: str, pool: Pool) -> Seed:
    """Render the image file that Kargo edits.

    The existing file is checked as text, so that it cannot carry anything that a parser would
    overlook.
    """
    # A release that changes the default image is not a user's edit, and must not undo promotions.
    declared = pool.image if "image" in pool.model_fields_set else "the default"
    head = _HEAD.format(name=_source_name(name), declared=declared)
    pinned = rf"{re.escape(repository_of(pool.image))}:{TAG}@sha256:[0-9a-f]{{64}}"
    image = f"({re.escape(pool.image)}|{pinned})"
    shape = re.compile(rf'{re.escape(_without_comments(head))} ("{image}"|{image})', re.ASCII)
    text = f'{head}"{pool.image}"\n'
    return Seed(text, lambda held: bool(shape.fullmatch(_without_comments(held))))


def _without_comments(text: str) -> str:
    """Drop blank lines and ASCII comments.

    Other comments stay, as YAML has non-ASCII line breaks.
    """
    lines = (line.rstrip(" \t") for line in text.split("\n"))
    return "\n".join(line for line in lines if not re.fullmatch(r" *(#[ -~]*)?", line))
