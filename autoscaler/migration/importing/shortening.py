"""Shortens an imported fleet, by replacing overrides with keys and factoring out common values."""

from collections.abc import Collection
from contextlib import suppress
from copy import deepcopy
from typing import Any

from pydantic import ValidationError

from autoscaler.fleet.schema.nodes import NodeSettings
from autoscaler.manifests.manifest import without_blanks
from autoscaler.migration.importing.documents import at, named
from autoscaler.migration.importing.layers import beyond, shared

Entry = dict[str, Any]

_NODE_KEYS = {"node_selector": "nodeSelector", "tolerations": "tolerations"}
POOL_DEFAULTS = (
    *("image", "container_mode", "runner_resources", "dind", "work_volume"),
    *("pod_security", "allow", *_NODE_KEYS, "runner_pod", "job_pod"),
)
CLUSTER_KEYS = tuple(_NODE_KEYS)


def with_own_keys(pods: Entry, mode: str | None, *, of_pool: bool) -> Entry:
    pods, keys = deepcopy(pods), Entry()
    spec = at(pods, "runner_pod", "spec")
    if mode != "kubernetes-novolume":  # in that mode the keys would select the job's node as well
        choice = {key: spec[field] for key, field in _NODE_KEYS.items() if field in spec}
        with suppress(ValidationError):
            NodeSettings.model_validate(choice)
            keys |= {key: spec.pop(_NODE_KEYS[key]) for key in choice}
    if of_pool and mode == "kubernetes":
        keys["work_volume"] = _take_work_volume(spec)
    return without_blanks(keys | {key: without_blanks(pod) for key, pod in pods.items()})


def _take_work_volume(spec: Entry) -> Entry:
    work = named(spec.get("volumes"), "work")
    claim = at(work, "ephemeral", "volumeClaimTemplate", "spec")
    size, kind = at(claim, "resources", "requests").get("storage"), claim.get("storageClassName")
    usual = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": kind or None,
        "resources": {"requests": {"storage": size}},
    }
    if at(work, "ephemeral", "volumeClaimTemplate") != {"spec": without_blanks(usual)}:
        return {}
    spec["volumes"].remove(work)
    if not spec["volumes"]:
        del spec["volumes"]
    return without_blanks({"size": size, "storage_class": kind})


def take_common(entries: Collection[Entry], keys: Collection[str]) -> Entry:
    """Remove from each entry what all of them have under these keys, and return it."""
    if len(entries) < 2:
        return {}
    parts = [{key: entry.pop(key) for key in keys if key in entry} for entry in entries]
    common = shared(parts)
    for entry, part in zip(entries, parts, strict=True):
        entry |= beyond(part, common)
    return common
