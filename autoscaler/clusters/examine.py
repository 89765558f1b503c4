"""`doctor`'s checks of one cluster. They change nothing."""

from collections.abc import AsyncIterator, Iterable

from autoscaler.clusters.adapter import dry_run
from autoscaler.clusters.api import Api, Json, StatusError, connect
from autoscaler.clusters.informer import Informer
from autoscaler.clusters.objects import Template, core_path, read_template
from autoscaler.fleet import Fleet
from autoscaler.fleet.quantities import parse_quantity
from autoscaler.model.checks import Check, Examiner
from autoscaler.model.clusters import ClusterError, ClusterRefusedError
from autoscaler.model.objects import (
    ARC_API_VERSION,
    ARC_PERMISSIONS,
    ARC_ROLE,
    ARC_SUPPORTED,
    AUTOSCALER_PERMISSIONS,
    RUNNER_CONTAINER,
    Permission,
)

_INSTALL_ARC = (
    f"Install ARC's gha-runner-scale-set-controller chart, version {ARC_SUPPORTED}.x, "
    "or set the cluster's arc.namespace to where it is."
)


async def examine_cluster(
    fleet: Fleet, name: str, kubeconfig: str | None = None
) -> AsyncIterator[Check]:
    context = fleet.clusters[name].context or name
    try:
        async with connect(context, kubeconfig) as api:
            async for check in _Examination(api, fleet, name).run():
                yield check
    except ClusterError as error:
        fix = (
            f"Make 'kubectl --context {context} version' work with this KUBECONFIG, "
            "or set the cluster's 'context'."
        )
        yield Examiner(f"cluster {name}").failed("reach", error, fix)


class _Examination:
    def __init__(self, api: Api, fleet: Fleet, name: str) -> None:
        self._api, self._fleet, self._spec = api, fleet, fleet.clusters[name]
        self._say = Examiner(f"cluster {name}")
        self._apply = (
            f"Run: autoscaler render FLEET --cluster {name} | kubectl apply -f - "
            "(as that cluster's administrator)."
        )

    async def run(self) -> AsyncIterator[Check]:
        version = await self._api.request("GET", "/version")
        yield self._say.ok("reach", f"Kubernetes {version.get('gitVersion')}")
        yield (crd := await self._crd())
        yield await self._own_permissions()
        controller, check = await self._controller()
        yield check
        yield await self._arc_permissions(controller)
        if crd.result == "ok":
            async for check in self._templates():
                yield check

    async def _crd(self) -> Check:
        served = await self._get_or_none(f"/apis/{ARC_API_VERSION}") or {}
        if any(kind["name"] == "ephemeralrunners" for kind in served.get("resources", ())):
            return self._say.ok("CRD", "EphemeralRunner is served")
        return self._say.failed("CRD", "EphemeralRunner is not served", _INSTALL_ARC)

    async def _own_permissions(self) -> Check:
        missing = [
            f"{verb} {permission.resource}"
            for permission in AUTOSCALER_PERMISSIONS
            for verb in permission.verbs
            if not await self._may(verb, permission)
        ]
        if missing:
            detail = f"in {self._spec.namespace}, the autoscaler may not {', '.join(missing)}"
            return self._say.failed("RBAC", detail, self._apply)
        return self._say.ok("RBAC", "the autoscaler has what it needs")

    async def _may(self, verb: str, permission: Permission) -> bool:
        resource, _, subresource = permission.resource.partition("/")
        attributes = {
            "namespace": self._spec.namespace,
            "verb": verb,
            "group": permission.group,
            "resource": resource,
            "subresource": subresource,
            "name": permission.name or "",
        }
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        review = await self._api.request(
            "POST", path, body={"spec": {"resourceAttributes": attributes}}
        )
        return bool(review["status"]["allowed"])

    async def _controller(self) -> tuple[Json | None, Check]:
        name, namespace = "ARC version", self._spec.arc.namespace
        path = f"/apis/apps/v1/namespaces/{namespace}/deployments"
        query = {"labelSelector": "app.kubernetes.io/part-of=gha-rs-controller"}
        try:
            found = (await self._api.request("GET", path, query))["items"]
        except ClusterRefusedError as error:
            return None, self._say.failed(name, error, self._apply)
        if not found:
            return None, self._say.failed(name, f"no controller in {namespace}", _INSTALL_ARC)
        controller = found[0]
        labels = controller["metadata"]["labels"]
        version = labels.get("app.kubernetes.io/version", "unknown")
        watched = labels.get("actions.github.com/controller-watch-single-namespace")
        if watched not in (None, self._spec.namespace):
            fix = f"Set the cluster's namespace to {watched}, or unset flags.watchSingleNamespace."
            return controller, self._say.failed(name, f"ARC watches only {watched}", fix)
        if not controller.get("status", {}).get("availableReplicas"):
            fix = f"See why with: kubectl -n {namespace} describe pods"
            return controller, self._say.failed(name, f"ARC {version} is not running", fix)
        if not version.startswith(f"{ARC_SUPPORTED}."):
            fix = f"Move to ARC {ARC_SUPPORTED}.x."
            return controller, self._say.warning(name, f"ARC {version} is untested", fix)
        return controller, self._say.ok(name, version)

    async def _arc_permissions(self, controller: Json | None) -> Check:
        name, arc = "ARC's RBAC", self._spec.arc
        account = arc.service_account
        if controller:
            account = controller["spec"]["template"]["spec"].get("serviceAccountName", "default")
        if account != arc.service_account:
            detail = f"the controller runs as {account}, not {arc.service_account}"
            fix = f"Set the cluster's arc.service_account to {account}. {self._apply}"
            return self._say.failed(name, detail, fix)
        rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{self._spec.namespace}"
        role = await self._get_or_none(f"{rbac}/roles/{ARC_ROLE}") or {}
        binding = await self._get_or_none(f"{rbac}/rolebindings/{ARC_ROLE}") or {}
        bound = {(s.get("namespace"), s["name"]) for s in binding.get("subjects") or ()}
        if (arc.namespace, account) in bound and _grants(role.get("rules") or (), ARC_PERMISSIONS):
            return self._say.ok(name, "the controller may manage runner pods")
        detail = f"{account} may not manage pods and Secrets in {self._spec.namespace}"
        return self._say.failed(name, detail, self._apply)

    async def _templates(self) -> AsyncIterator[Check]:
        path = core_path(self._spec.namespace, "podtemplates")
        listing = Informer(self._api, path, read_template, lambda _: None)
        try:
            await listing.relist()
        except ClusterRefusedError as error:
            yield self._say.failed("templates", error, self._apply)
            return
        templates = {template.pool: template for template in listing.items.values()}
        for pool in self._spec.pools:
            name = f"template {pool}"
            if pool not in templates:
                yield self._say.failed(name, "missing", self._apply)
            elif flaw := await dry_run(self._api, self._spec.namespace, templates[pool]):
                yield self._say.failed(name, flaw, self._apply)
            elif drift := self._drift(templates[pool]):
                yield self._say.warning(name, drift, self._apply)
            else:
                yield self._say.ok(name, "passes a dry run")

    def _drift(self, template: Template) -> str | None:
        pool = self._fleet.pools[template.pool]
        containers = template.pod["spec"]["containers"]
        runner = next(c for c in containers if c["name"] == RUNNER_CONTAINER)
        requests = runner.get("resources", {}).get("requests", {})
        if {name: parse_quantity(amount) for name, amount in requests.items()} != pool.resources:
            return "its resources differ from the fleet file's, so capacity is miscounted"
        if runner.get("image") != pool.image:
            return f"it runs {runner.get('image')}, and the fleet file says {pool.image}"
        return None

    async def _get_or_none(self, path: str) -> Json | None:
        try:
            return await self._api.request("GET", path)
        except StatusError as error:
            if error.status not in (403, 404):
                raise
            return None


def _grants(rules: Iterable[Json], permissions: Iterable[Permission]) -> bool:
    granted = {
        (resource, verb)
        for rule in rules
        for resource in rule.get("resources", ())
        for verb in rule["verbs"]
    }
    return all((p.resource, verb) in granted for p in permissions for verb in p.verbs)
