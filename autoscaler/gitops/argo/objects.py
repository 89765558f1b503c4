"""Helpers for Argo CD's own objects, and for its sync-wave and no-prune annotations."""

from collections.abc import Mapping

from autoscaler.fleet import Fleet
from autoscaler.manifests.manifest import Manifest, manifest

ARGO_GROUP = "argoproj.io"

Kind = tuple[str, str]
"""An object's API group and kind."""

_WAVE = "argocd.argoproj.io/sync-wave"
_KEPT = {
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    # Without this, a kept object would leave its Application OutOfSync permanently.
    "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
}


def argo_object(fleet: Fleet, kind: str, name: str, spec: Manifest) -> Manifest:
    head = manifest(f"{ARGO_GROUP}/v1alpha1", kind, name, fleet.gitops.argocd_namespace)
    return head | {"spec": spec}


def kind_of(item: Manifest) -> Kind:
    return item["apiVersion"].rpartition("/")[0], item["kind"]


def kept(item: Manifest) -> Manifest:
    """Annotate an object so that Argo CD keeps it when its file or its Application is removed."""
    return _annotated(item, _KEPT)


def in_wave(item: Manifest, wave: int) -> Manifest:
    return _annotated(item, {_WAVE: str(wave)}) if wave else item


def wave_of(item: Manifest) -> int:
    return int(item["metadata"].get("annotations", {}).get(_WAVE, 0))


def _annotated(item: Manifest, options: Mapping[str, str]) -> Manifest:
    annotations = dict(item["metadata"].get("annotations", {}))
    for key, added in options.items():
        both = f"{annotations.get(key, '')},{added}".split(",")
        annotations[key] = ",".join(dict.fromkeys(filter(None, both)))
    return item | {"metadata": item["metadata"] | {"annotations": annotations}}
