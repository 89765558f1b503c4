"""The checks of `cluster qualify` that run against the cluster's API server."""

from collections.abc import AsyncIterator, Callable, Sequence

from autoscaler.arc.objects import Template
from autoscaler.arc.probe import run_probe
from autoscaler.diagnostics.cluster_checks import ClusterChecks
from autoscaler.diagnostics.qualification.access import excess_check
from autoscaler.diagnostics.qualification.confinement import (
    admission_policy_check,
    pod_security_check,
    quota_check,
)
from autoscaler.diagnostics.qualification.findings import destinations, probe_checks
from autoscaler.fleet import Fleet
from autoscaler.fleet.quantities import GPU
from autoscaler.kube.api import Api, Json
from autoscaler.kube.untrusted import text
from autoscaler.manifests.rights import AUTOSCALER, granted
from autoscaler.model.checks import Check, Examiner
from autoscaler.model.onboarding import Identity, machine_type
from autoscaler.model.qualification import Item

_MIN_KUBERNETES = 1, 30
_SCRIPT_SECONDS = 60
_FROM_DOCTOR = {
    "CRD": Item.VERSIONS,
    "ARC version": Item.VERSIONS,
    "RBAC": Item.RBAC_ENOUGH,
    "ARC's RBAC": Item.RBAC_ENOUGH,
}


class Checklist:
    """Runs the qualification checks on one cluster. `expected` is what `render` prints for it."""

    def __init__(
        self, api: Api, fleet: Fleet, cluster: str, pools: Sequence[str], expected: Sequence[Json]
    ) -> None:
        self._api, self._fleet, self._cluster = api, fleet, cluster
        self._pools, self._expected = pools, expected
        self._say = Examiner(f"cluster {cluster}")

    async def run(
        self, identity: Identity, progress: Callable[[str], None]
    ) -> AsyncIterator[Check]:
        api, fleet, report = self._api, self._fleet, self._say
        yield self._identity(identity)
        yield await self._kubernetes()
        cluster_checks = ClusterChecks(api, fleet, self._cluster, self._expected)
        async for check in cluster_checks.run():
            if adopted := self._adopted(check):
                yield adopted
        yield await excess_check(api, granted(self._expected)[AUTOSCALER], report)
        usable = {pool: t for pool, t in cluster_checks.usable.items() if pool in self._pools}
        for namespace, pools in fleet.namespaces(self._cluster).items():
            if here := [pool for pool in pools if pool in usable]:
                specs = [fleet.pools[pool] for pool in pools]
                yield await pod_security_check(api, namespace, specs, report)
                yield await self._admission_policy(namespace, usable[here[0]])
                yield await quota_check(api, namespace, [usable[pool] for pool in here], report)
                for pool in self._largest_of_each_type(here):
                    progress(f"Probing with a pod like {pool}'s. It may have to wait for a node.")
                    for check in await self._probed(namespace, usable[pool]):
                        yield check

    def _identity(self, identity: Identity) -> Check:
        if not identity.ca:
            fix = "Give its kubeconfig entry a certificate-authority-data."
            return self._say.failed(Item.IDENTITY, "no CA of its own is checked", fix)
        if not identity.uid:
            fix = "Apply the invitation, or what 'render' prints, again."
            return self._say.failed(Item.IDENTITY, "kube-system's UID may not be read", fix)
        return self._say.ok(Item.IDENTITY, f"CA {identity.ca[:16]}, kube-system {identity.uid}")

    async def _kubernetes(self) -> Check:
        version = await self._api.request("GET", "/version")
        numbers = (text(version.get(key), 6).rstrip("+") for key in ("major", "minor"))
        major, minor = (int(number) if number.isdecimal() else 0 for number in numbers)
        detail = f"Kubernetes {major}.{minor}"
        if (major, minor) < _MIN_KUBERNETES:
            fix = "Upgrade to {}.{} or later.".format(*_MIN_KUBERNETES)
            return self._say.failed(Item.VERSIONS, f"{detail} has no admission policies", fix)
        return self._say.ok(Item.VERSIONS, detail)

    def _adopted(self, check: Check) -> Check | None:
        """Converts a `doctor` check. Warnings become failures, except for a template that has
        drifted.
        """
        kind, _, pool = check.name.partition(" ")
        if item := _FROM_DOCTOR.get(check.name):
            detail = text(check.detail, 600)
            if check.result != "ok":
                return self._say.failed(item, detail, str(check.fix))
            return self._say.ok(item, f"ARC {detail}" if kind == "ARC" else detail)
        if kind == "templates" or (kind == "template" and pool in self._pools):
            detail = f"{pool or 'all'}: {check.detail}"
            return Check(check.subject, Item.TEMPLATES, check.result, detail, check.fix)
        return None

    async def _admission_policy(self, namespace: str, template: Template) -> Check:
        check = await admission_policy_check(self._api, namespace, template, self._say)
        spec = self._fleet.clusters[self._cluster]
        if check.fix and spec.trust == "owned" and "admission_policy" in spec.skip:
            return self._say.warning(
                check.name, check.detail, "Take it out of the cluster's 'skip'."
            )
        return check

    def _largest_of_each_type(self, pools: Sequence[str]) -> list[str]:
        def size(pool: str) -> tuple[int, int, int]:
            resources = self._fleet.pools[pool].resources
            return resources.get(GPU, 0), resources.get("cpu", 0), resources.get("memory", 0)

        ascending = sorted(pools, key=size)
        return list({machine_type(self._fleet, self._cluster, p): p for p in ascending}.values())

    async def _probed(self, namespace: str, template: Template) -> list[Check]:
        offer = self._cluster, template.pool
        limit, targets = self._fleet.start_timeout(*offer), list(destinations(self._fleet, *offer))
        seconds = limit + min(limit, _SCRIPT_SECONDS)
        probe = await run_probe(self._api, namespace, template, targets=targets, seconds=seconds)
        return list(probe_checks(self._fleet, *offer, probe, self._say))
