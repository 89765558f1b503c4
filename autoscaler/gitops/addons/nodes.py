"""Builds the tolerations and affinity that put a DaemonSet on the nodes where pools' pods run."""

import json
from collections.abc import Iterable

from autoscaler.fleet import Fleet
from autoscaler.fleet.overrides import overridden
from autoscaler.fleet.quantities import GPU
from autoscaler.gitops.addons.objects import LINUX
from autoscaler.manifests.manifest import Manifest
from autoscaler.providers.nodes import choice_of

# Clouds put this taint on GPU nodes, and add the toleration to any pod that asks for a GPU.
_GPU_TAINT = {"key": GPU, "operator": "Exists", "effect": "NoSchedule"}


def tolerations(fleet: Fleet, cluster: str, pools: Iterable[str]) -> list[Manifest]:
    """Every toleration of these pools' pods, without `tolerationSeconds`.

    A DaemonSet's pod that was evicted after that time would only come back.
    """
    found: list[Manifest] = [_GPU_TAINT]
    for pool in pools:
        terms = fleet.terms[pool][cluster]
        for pod in filter(None, (terms.runner_pod, terms.job_pod)):
            chosen = choice_of(fleet, cluster, pool, pod).tolerations
            found += [t.model_dump(by_alias=True, exclude_none=True) for t in chosen]
            found += [t for o in pod.overrides for t in o.get("spec", {}).get("tolerations", ())]
    return _distinct({k: v for k, v in t.items() if k != "tolerationSeconds"} for t in found)


def affinity(fleet: Fleet, cluster: str, pools: Iterable[str]) -> Manifest:
    """A node affinity that matches any node on which one of these pools' jobs could run."""
    terms = _distinct(
        {
            "matchExpressions": [
                {"key": key, "operator": "In", "values": [value]}
                for key, value in sorted(_job_selector(fleet, cluster, pool).items())
            ]
        }
        for pool in pools
    )
    required = {"nodeSelectorTerms": terms}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def _job_selector(fleet: Fleet, cluster: str, pool: str) -> dict[str, str]:
    terms = fleet.terms[pool][cluster]
    job = terms.job_pod or terms.runner_pod
    selector = choice_of(fleet, cluster, pool, job).selector
    pod = overridden({"spec": {"nodeSelector": selector}}, job.overrides)
    return pod["spec"].get("nodeSelector") or LINUX


def _distinct(items: Iterable[Manifest]) -> list[Manifest]:
    """Remove duplicates and sort, so that adding a pool like the others restarts no pod."""
    by_text = {json.dumps(item, sort_keys=True): item for item in items}
    return [by_text[text] for text in sorted(by_text)]
