"""Checks the pods that `render` writes against the pod policy, before any cluster sees them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from autoscaler.fleet import Fleet, Pool
from autoscaler.fleet.names import runner_prefix
from autoscaler.fleet.schema.privileges import Privileges
from autoscaler.manifests.manifest import Manifest
from autoscaler.manifests.policy.pods import Breach, breaches, host_breaches, hygiene_breaches
from autoscaler.manifests.policy.rules import PolicyRule
from autoscaler.manifests.templates import Templates
from autoscaler.model.objects import JOB_POD_KEY, PLACEHOLDER_KEY

_CLUSTERS_NAMED = 3
_NOTHING = Privileges()
_NODE_AGENT = Privileges(host_paths=("/",))
_POD_SPEC_AT = {
    "Pod": ("spec",),
    "CronJob": ("spec", "jobTemplate", "spec", "template", "spec"),
} | dict.fromkeys(
    ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job"), ("spec", "template", "spec")
)


@dataclass(frozen=True)
class Violation:
    """A breach of the pod policy, with the pod or object that has it and the clusters affected."""

    place: str
    rule: PolicyRule
    cause: str
    fix: str
    clusters: tuple[str, ...] = ()

    def __str__(self) -> str:
        where = ", ".join(self.clusters[:_CLUSTERS_NAMED])
        if (more := len(self.clusters) - _CLUSTERS_NAMED) > 0:
            where += f" and {more} more"
        return f"{self.place}{f' on {where}' if where else ''}: {self.cause}. {self.fix}"


def violations(fleet: Fleet) -> list[Violation]:
    """List each violation once, with all the clusters that have it.

    Clusters that skip `admission_policy` are checked too.
    """
    found: dict[tuple[str, Breach], list[str]] = {}
    for pool, offers in sorted(fleet.terms.items()):
        known: dict[str, list[tuple[str, Breach]]] = {}
        for cluster, terms in sorted(offers.items()):
            # Templates with the same overrides differ only in their choice of nodes.
            overrides = [pod.overrides for pod in (terms.runner_pod, terms.job_pod) if pod]
            key = repr((overrides, fleet.clusters[cluster].placeholder_image))
            if key not in known:
                known[key] = list(dict.fromkeys(_of_offer(fleet, cluster, pool)))
            for item in known[key]:
                found.setdefault(item, []).append(cluster)
    for cluster in sorted(fleet.clusters):
        for item in _prefix_collisions(fleet, cluster):
            found.setdefault(item, []).append(cluster)
    return [Violation(place, *breach, tuple(on)) for (place, breach), on in found.items()]


def workload_violations(manifests: Iterable[Manifest]) -> list[Violation]:
    """Check workloads other than runners. Only a DaemonSet may mount paths of its node."""
    found = []
    for item in manifests:
        if (kind := item.get("kind")) not in _POD_SPEC_AT:
            continue
        spec = item
        for key in _POD_SPEC_AT[kind]:
            spec = spec.get(key) or {}
        place = f"{kind} {item['metadata']['name']}"
        for rule, cause, _ in host_breaches(spec, _NODE_AGENT if kind == "DaemonSet" else _NOTHING):
            found.append(Violation(place, rule, cause, "Remove that."))
        found += [Violation(place, *breach) for breach in hygiene_breaches(spec)]
    return found


def _of_offer(fleet: Fleet, cluster: str, name: str) -> Iterator[tuple[str, Breach]]:
    pool = fleet.pools[name]
    for part, spec in _pods_of(Templates(fleet, cluster, name).pod_template(), pool).items():
        runner = part == "runner_pod"
        dind = runner and pool.container_mode == "dind"
        found = list(breaches(spec, pool.allow, dind=dind, runner=runner))
        if (level := pool.pod_security_level) != "privileged":
            fix = "Set 'pod_security: privileged' on the pool."
            found += [
                Breach(
                    PolicyRule.POD_SECURITY,
                    f"{breach.cause}, which {level} Pod Security refuses",
                    fix,
                )
                for breach in host_breaches(spec, _NOTHING)
                if breach not in found
            ]
        yield from ((f"the {part} of pool {name}", breach) for breach in found)


def _pods_of(template: Manifest, pool: Pool) -> dict[str, Manifest]:
    runner = template["template"]
    pods = {"runner_pod": runner["spec"]}
    if pool.has_job_pod:
        pods["job_pod"] = json.loads(runner["metadata"]["annotations"][JOB_POD_KEY])["spec"]
    if placeholder := template["metadata"]["annotations"].get(PLACEHOLDER_KEY):
        pods["placeholder"] = json.loads(placeholder)
    return pods


def _prefix_collisions(fleet: Fleet, cluster: str) -> Iterator[tuple[str, Breach]]:
    """Find pools whose runners would get another pool's `allow`.

    The admission policy identifies a job's pool by the prefix of its runner's name.
    """
    for names in fleet.namespaces(cluster).values():
        pools = {name: fleet.pools[name] for name in names}
        owners = [name for name, p in pools.items() if p.has_job_pod and p.allow != _NOTHING]
        prefixes = {name: runner_prefix(name, cluster) for name in names} if owners else {}
        for owner in owners:
            for name, prefix in prefixes.items():
                if prefix.startswith(prefixes[owner]) and pools[name].allow != pools[owner].allow:
                    cause = (
                        f"its runners are named like those of {owner}, and would get its 'allow'"
                    )
                    fix = "Rename one within its first 25 characters; scale_set_name keeps a label."
                    yield f"pool {name}", Breach(PolicyRule.NEIGHBOURS, cause, fix)
