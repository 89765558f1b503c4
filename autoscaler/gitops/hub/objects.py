"""The sync waves, and the ConfigMap and Helm values helpers, that the hub's components share."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

from autoscaler.errors import UserError
from autoscaler.manifests.manifest import Manifest, manifest

SYNC_OPTIONS = "argocd.argoproj.io/sync-options"
NEVER_PRUNED = {SYNC_OPTIONS: "Prune=false,Delete=false"}

_CONFIG_MAP_BYTES = 2**20


class HubWave(IntEnum):
    """The hub's sync order. Only namespaces are waited for, since they cannot be unhealthy.

    Argo CD is often set to wait for an Application's health. A Secret that is not yet in the store
    would then hold up every cluster, and the kubeconfig cannot be made before the clusters are
    synced.
    """

    NAMESPACES = 0
    WORKLOADS = 1


def config_map(
    name: str,
    namespace: str,
    data: Mapping[str, str],
    labels: Mapping[str, str] | None = None,
    *,
    if_too_large: str = "Leave its part out with gitops.hub.skip.",
) -> Manifest:
    if (size := sum(len(text.encode()) for text in data.values())) > _CONFIG_MAP_BYTES:
        raise UserError(
            f"the ConfigMap {name} would hold {size:,} bytes, which is over 1 MiB. {if_too_large}"
        )
    # A client-side apply copies the object into an annotation, which holds only 256 KiB.
    whole = {SYNC_OPTIONS: "ServerSideApply=true"}
    head = manifest("v1", "ConfigMap", name, namespace, labels=labels, annotations=whole)
    return head | {"data": dict(data)}


def merged_values(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Merge values as Helm does. A null is kept, so that it removes the chart's own default too."""
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merged_values(base[key], value) if both else value
    return merged
