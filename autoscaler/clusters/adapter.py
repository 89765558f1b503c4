"""A real cluster behind the ClusterAdapter protocol."""

import asyncio
import base64
import logging
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from autoscaler.clusters import objects
from autoscaler.clusters.api import (
    APPLY_PATCH,
    DEADLINE_SECONDS,
    MERGE_PATCH,
    Api,
    StatusError,
    connect,
)
from autoscaler.clusters.informer import Informer
from autoscaler.clusters.objects import PodState, Template, core_path, runners_path
from autoscaler.model.clusters import (
    CONNECTING,
    ClusterAddress,
    ClusterError,
    ClusterRefusedError,
    ClusterView,
    Sighting,
)
from autoscaler.model.objects import GATEWAY_SECRET, PROJECT
from autoscaler.model.runners import Runner
from autoscaler.model.timings import Timings, doubling

log = logging.getLogger(__name__)

_HEARTBEAT_TICKS = 5


async def dry_run(api: Api, namespace: str, template: Template) -> str | None:
    """Why no runner can be made from the template. A PodTemplate's own validation is looser."""
    if flaw := objects.template_flaw(template):
        return flaw
    trial = objects.ephemeral_runner(f"dry-run-{secrets.token_hex(4)}", template, 1, "https://x/y")
    try:
        await api.request("POST", runners_path(namespace), {"dryRun": "All"}, trial)
    except ClusterRefusedError as error:
        return str(error)
    return None


class _Namespace:
    """The runners, pods and templates of one namespace, over one connection."""

    def __init__(self, api: Api, name: str, changed: Callable[[], None]) -> None:
        self.sightings: dict[str, Sighting] = {}
        self.vetted: dict[str, tuple[Template, str | None]] = {}
        self._api, self._name, self._changed = api, name, changed
        self._templates_changed = asyncio.Event()
        self._runners = Informer(api, runners_path(name), objects.read_runner, self._resight)
        self._pods: Informer[PodState] = Informer(
            api, core_path(name, "pods"), objects.read_pod, self._resight
        )
        self._templates = Informer(
            api,
            core_path(name, "podtemplates"),
            objects.read_template,
            lambda _: self._templates_changed.set(),
        )

    async def load(self) -> None:
        for informer in (self._runners, self._pods, self._templates):
            await informer.relist()
        await self._vet_templates()

    def follow(self, tasks: asyncio.TaskGroup, recheck_seconds: float) -> None:
        for informer in (self._runners, self._pods, self._templates):
            tasks.create_task(informer.follow())
        tasks.create_task(self._keep_vetting(recheck_seconds))

    def _resight(self, name: str) -> None:
        if runner := self._runners.items.get(name):
            self.sightings[name] = objects.with_pod(runner, self._pods.items.get(name))
        else:
            self.sightings.pop(name, None)
        self._changed()

    async def _keep_vetting(self, recheck_seconds: float) -> None:
        while True:
            try:
                async with asyncio.timeout(recheck_seconds):
                    await self._templates_changed.wait()
            except TimeoutError:
                pass  # a refusal may have been about permissions, which no watch reports
            await self._vet_templates()

    async def _vet_templates(self) -> None:
        self._templates_changed.clear()
        vetted = {}
        for template in list(self._templates.items.values()):
            passed = self.vetted.get(template.pool) == (template, None)
            flaw = None if passed else await dry_run(self._api, self._name, template)
            vetted[template.pool] = template, flaw
        self.vetted = vetted
        self._changed()


class KubernetesCluster:
    def __init__(
        self,
        address: ClusterAddress,
        timings: Timings,
        kubeconfig: str | None = None,
        deadline: float = DEADLINE_SECONDS,
    ) -> None:
        self._address, self._timings = address, timings
        self._connect = partial(connect, address.context, kubeconfig, deadline)
        self._api: Api | None = None
        self._namespaces: dict[str, _Namespace] = {}
        self._problem = CONNECTING.problem

    def view(self) -> ClusterView:
        if self._problem:
            return ClusterView(self._problem)
        spaces = self._namespaces.items()
        return ClusterView(
            runners={name: seen for _, space in spaces for name, seen in space.sightings.items()},
            templates={
                (namespace, pool): flaw
                for namespace, space in spaces
                for pool, (_, flaw) in space.vetted.items()
            },
        )

    async def watch(self, changed: Callable[[], None]) -> None:
        failures = 0
        while True:
            try:
                await self._session(changed)
            except* Exception as errors:  # whatever one cluster sends, the others carry on
                error = errors.exceptions[0]
                problem = str(error) if isinstance(error, ClusterError) else repr(error)
                failures = failures + 1 if self._problem else 1
                if problem != self._problem:
                    log.warning("cluster %s: %s", self._address.name, problem)
                self._problem = problem
                changed()
            await asyncio.sleep(doubling(self._timings.retry, failures, most=10))

    async def _session(self, changed: Callable[[], None]) -> None:
        async with self._connect() as api:
            spaces = {name: _Namespace(api, name, changed) for name in self._address.namespaces}
            for space in spaces.values():
                await space.load()
            self._api, self._namespaces, self._problem = api, spaces, None
            log.info("cluster %s: connected", self._address.name)
            changed()
            try:
                async with asyncio.TaskGroup() as tasks:
                    for space in spaces.values():
                        space.follow(tasks, 30 * self._timings.tick)
                    tasks.create_task(self._heartbeat(api))
            finally:
                self._api = None

    async def _heartbeat(self, api: Api) -> None:
        """A watch that has been cut off looks just like a quiet one."""
        while True:
            await asyncio.sleep(_HEARTBEAT_TICKS * self._timings.tick)
            await api.request("GET", "/version")

    async def create(self, runner: Runner, gateway_url: str) -> None:
        api, space = self._connected(), self._namespaces.get(runner.namespace)
        if space is None or runner.pool not in space.vetted:
            raise ClusterRefusedError(f"there is no template for {runner.pool}")
        template, flaw = space.vetted[runner.pool]
        if flaw:
            raise ClusterRefusedError(flaw)
        body = objects.ephemeral_runner(runner.name, template, runner.scale_set_id, gateway_url)
        with _already(409):
            await api.request("POST", runners_path(runner.namespace), body=body)

    async def mark_busy(self, runner: Runner) -> None:
        path = f"{runners_path(runner.namespace)}/{runner.name}/status"
        with _already(404):
            await self._connected().request(
                "PATCH", path, None, objects.busy_status(runner), MERGE_PATCH
            )

    async def delete(self, runner: Runner) -> None:
        # In the foreground, Kubernetes would take the pod before ARC has asked GitHub.
        path = f"{runners_path(runner.namespace)}/{runner.name}"
        with _already(404):
            await self._connected().request("DELETE", path, {"propagationPolicy": "Background"})

    async def write_gateway_token(self, namespace: str, token: str) -> None:
        secret = objects.gateway_secret(base64.b64encode(token.encode()).decode())
        path = f"{core_path(namespace, 'secrets')}/{GATEWAY_SECRET}"
        query = {"fieldManager": PROJECT, "force": "true"}
        await self._connected().request("PATCH", path, query, secret, APPLY_PATCH)

    def _connected(self) -> Api:
        if self._api is None:
            raise ClusterError(self._problem or "not connected")
        return self._api


@contextmanager
def _already(status: int) -> Iterator[None]:
    """`status` means that what the call was to bring about is so already."""
    try:
        yield
    except StatusError as error:
        if error.status != status:
            raise
