"""Renders Kargo's Project, with a Warehouse and a chain of Stages for each promoted pool."""

from collections.abc import Iterator
from enum import IntEnum

from autoscaler.fleet import Fleet
from autoscaler.fleet.names import kubernetes_name
from autoscaler.fleet.schema.promotion import repository_of
from autoscaler.gitops.hub.objects import NEVER_PRUNED, HubWave
from autoscaler.gitops.parts import Part
from autoscaler.gitops.promotion.credentials import credentials
from autoscaler.gitops.promotion.files import promoted_pools
from autoscaler.gitops.promotion.steps import task_spec, task_variables
from autoscaler.manifests.manifest import Manifest, manifest
from autoscaler.model.objects import MANAGED_BY, POOL_KEY

_API = "kargo.akuity.io/v1alpha1"
_TASK = "promote-image"


class _Order(IntEnum):
    """The sync order of Kargo's objects.

    Kargo does not retry a failed promotion, so none may start before all that it needs exists.
    """

    NAMESPACE = 0
    PROJECT = 1
    INPUTS = 2
    PIPELINES = 3


def kargo_part(fleet: Fleet) -> Part | None:
    """Render Kargo's objects, or None if there is nothing to promote or no repository to push
    to."""
    pools, project = promoted_pools(fleet), fleet.gitops.promotion.project
    if not pools or not fleet.gitops.repo_url:
        return None
    # Deleting the Namespace or the Project deletes the other, with the Secrets and the Freight
    # history.
    labels = {"kargo.akuity.io/project": "true"}
    namespace = manifest("v1", "Namespace", project, labels=labels, annotations=NEVER_PRUNED)
    automatic = {"stageSelector": {"matchLabels": MANAGED_BY}, "autoPromotionEnabled": True}
    waves = {
        _Order.NAMESPACE: [namespace],
        _Order.PROJECT: [manifest(_API, "Project", project, annotations=NEVER_PRUNED)],
        _Order.INPUTS: [
            *credentials(fleet),
            _object(fleet, "ProjectConfig", project, {"promotionPolicies": [automatic]}),
            _object(fleet, "PromotionTask", _TASK, task_spec(fleet, fleet.gitops.repo_url)),
        ],
        _Order.PIPELINES: [m for p in pools for m in (_warehouse(fleet, p), *_stages(fleet, p))],
    }
    manifests = [_in_wave(item, wave) for wave, items in waves.items() for item in items]
    return Part("kargo", project, HubWave.WORKLOADS, manifests)


def _warehouse(fleet: Fleet, pool: str) -> Manifest:
    policy = fleet.pools[pool].image_policy
    assert policy
    image = {
        "repoURL": repository_of(fleet.pools[pool].image),
        "imageSelectionStrategy": "SemVer" if policy.semver else "Digest",
        "constraint": policy.semver or policy.digest_of,
        "strictSemvers": True,
        # Only the newest is promoted, and each costs requests to a registry that many pools share.
        "discoveryLimit": 3,
    }
    spec = {
        "interval": "10m0s",
        "freightCreationPolicy": "Automatic",
        "subscriptions": [{"image": image}],
    }
    return _object(fleet, "Warehouse", kubernetes_name(pool), spec, pool)


def _stages(fleet: Fleet, pool: str) -> Iterator[Manifest]:
    """Render a pool's Stages.

    Freight reaches a Stage only after its promotion to the previous one has succeeded, which
    includes verification.
    """
    origin = {"kind": "Warehouse", "name": kubernetes_name(pool)}
    sources: Manifest = {"direct": True}
    for stage in fleet.stages_of(pool):
        name = kubernetes_name(f"{pool}/{stage}")  # with a digest, since either may hold dashes
        task = {"name": _TASK, "kind": "PromotionTask"}
        step = {"task": task, "as": "promote", "vars": task_variables(fleet, pool, stage)}
        spec = {
            "requestedFreight": [{"origin": origin, "sources": sources}],
            "promotionTemplate": {"spec": {"steps": [step]}},
        }
        yield _object(fleet, "Stage", name, spec, pool)
        sources = {"stages": [name]}


def _object(fleet: Fleet, kind: str, name: str, spec: Manifest, pool: str = "") -> Manifest:
    labels = {POOL_KEY: kubernetes_name(pool)} if pool else None
    head = manifest(_API, kind, name, fleet.gitops.promotion.project, labels=labels)
    return head | {"spec": spec}


def _in_wave(item: Manifest, wave: _Order) -> Manifest:
    annotations = item["metadata"].get("annotations", {})
    ordered = {**annotations, "argocd.argoproj.io/sync-wave": str(wave.value)}
    return item | {"metadata": item["metadata"] | {"annotations": ordered}}
