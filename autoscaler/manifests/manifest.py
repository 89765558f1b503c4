"""Builds the apiVersion, kind and metadata of a Kubernetes manifest."""

from collections.abc import Mapping
from typing import Any

from autoscaler.model.objects import MANAGED_BY

Manifest = dict[str, Any]


def manifest(
    api_version: str,
    kind: str,
    name: str,
    namespace: str | None = None,
    *,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
) -> Manifest:
    metadata = {
        "name": name,
        "namespace": namespace,
        "labels": {**MANAGED_BY, **(labels or {})},
        "annotations": annotations,
    }
    return {"apiVersion": api_version, "kind": kind, "metadata": without_blanks(metadata)}


def without_blanks(mapping: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if value not in (None, {}, [])}
