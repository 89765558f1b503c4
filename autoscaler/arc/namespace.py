"""Watches the runners, pods, quotas and templates of one runner namespace."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from autoscaler.arc import objects, pods
from autoscaler.arc.events import PodEvents
from autoscaler.arc.hook_pods import HookPods
from autoscaler.arc.objects import (
    JOB_POD_SUFFIX,
    PLACEHOLDER_SUFFIX,
    Template,
    core_path,
    runners_path,
)
from autoscaler.arc.revisions import revision_of
from autoscaler.arc.terminations import Terminations
from autoscaler.cancellation import stop_if_cancelled
from autoscaler.kube.api import Api
from autoscaler.kube.informer import Informer
from autoscaler.kube.optional_watch import OptionalObjects
from autoscaler.kube.quotas import NOT_OURS, read_quota
from autoscaler.kube.throttling import retrying_throttled
from autoscaler.model.clusters import ClusterRefusedError, ObservedRunner, Placeholder
from autoscaler.model.rollouts import Revision

_DRY_RUNS_AT_ONCE = 2


async def dry_run(api: Api, namespace: str, template: Template) -> str | None:
    """Returns why no runner can be created from the template, or None if one can.

    It tries an EphemeralRunner, because a PodTemplate's own validation is looser.
    """
    if flaw := objects.template_flaw(template):
        return flaw
    name, dry = f"dry-run-{secrets.token_hex(4)}", {"dryRun": "All"}
    trial = objects.ephemeral_runner(name, template, 1, "https://x/y")
    try:
        await retrying_throttled(partial(api.request, "POST", runners_path(namespace), dry, trial))
    except ClusterRefusedError as error:
        return str(error)
    return None


class Namespace:
    """The live state of one runner namespace.

    If it may not be read, `problem` says why, and the cluster's other namespaces keep working.
    """

    def __init__(
        self, api: Api, name: str, changed: Callable[[], None], terminations: Terminations
    ) -> None:
        self.problem: str | None = None
        self.observations: dict[str, ObservedRunner] = {}
        self.placeholders: dict[str, Placeholder] = {}
        self.validated: dict[str, tuple[Template, str | None]] = {}
        self.revisions: dict[tuple[str, str], Revision] = {}
        self.quotas = OptionalObjects(
            api, core_path(name, "resourcequotas"), read_quota, changed, NOT_OURS
        )
        self._api, self._name, self._changed = api, name, changed
        self._templates_changed = asyncio.Event()
        self._runners = Informer(
            api, runners_path(name), partial(objects.read_runner, name), self._observe_again
        )
        self._pods = Informer(api, core_path(name, "pods"), pods.read_pod, self._pod_changed)
        self.hook_pods = HookPods(name, self._pods.items)
        self._events = PodEvents(api, name, self._pod_changed)
        self._terminations = terminations
        self._templates = Informer(
            api,
            core_path(name, "podtemplates"),
            objects.read_template,
            lambda _: self._templates_changed.set(),
        )

    async def load(self) -> None:
        try:
            for informer in (self._runners, self._pods, self._templates):
                await informer.relist()
        except ClusterRefusedError as error:
            self.problem = str(error)
        else:
            await self.quotas.load()
            await self._events.load()
            await self._validate_templates()
            self.problem = None
        self._changed()

    async def follow(self, recheck_seconds: float) -> None:
        while True:
            while self.problem:
                await asyncio.sleep(recheck_seconds)
                await self.load()
            try:
                await asyncio.create_task(self._watch(recheck_seconds))  # see KubernetesCluster
            except ExceptionGroup as errors:
                stop_if_cancelled()
                if not isinstance(error := errors.exceptions[0], ClusterRefusedError):
                    raise error from None
                self.problem = str(error)
                self._changed()

    async def _watch(self, recheck_seconds: float) -> None:
        async with asyncio.TaskGroup() as tasks:
            for informer in (self._runners, self._pods, self._templates):
                tasks.create_task(informer.follow())
            tasks.create_task(self.quotas.follow(recheck_seconds))
            tasks.create_task(self._events.follow(recheck_seconds))
            tasks.create_task(self._keep_validating(recheck_seconds))

    def _pod_changed(self, name: str) -> None:
        if name.endswith(PLACEHOLDER_SUFFIX):
            self._placeholder_changed(name)
            return
        runner = self.hook_pods.note(name) or name.removesuffix(JOB_POD_SUFFIX)
        for source in (self._pods.items.get(name), self._events.latest.get(name)):
            if source and source.termination:
                termination = replace(source.termination, in_job_pod=runner != name)
                self._terminations.add(runner, termination)
        self._observe_again(runner)

    def _placeholder_changed(self, name: str) -> None:
        runner = name.removesuffix(PLACEHOLDER_SUFFIX)
        if pod := self._pods.items.get(name):
            scaling_up = self._events.scaling_up(name)
            self.placeholders[runner] = pods.as_placeholder(self._name, pod, scaling_up=scaling_up)
        else:
            self.placeholders.pop(runner, None)
        self._changed()

    def _observe_again(self, name: str) -> None:
        if runner := self._runners.items.get(name):
            job_pod = name + JOB_POD_SUFFIX
            own = self._pods.items.get(name), self._pods.items.get(job_pod)
            seen = pods.with_pods(runner, *own, tuple(self.hook_pods.of(name)))
            if self._events.scaling_up(job_pod if seen.has_job_pod else name):
                seen = replace(seen, scaling_up=True)
            self.observations[name] = seen
        else:
            self.observations.pop(name, None)
        self._changed()

    async def _keep_validating(self, recheck_seconds: float) -> None:
        while True:
            # Also recheck periodically: a refusal may be due to permissions, which no watch
            # reports.
            with suppress(TimeoutError):
                async with asyncio.timeout(recheck_seconds):
                    await self._templates_changed.wait()
            await self._validate_templates()

    async def _validate_templates(self) -> None:
        self._templates_changed.clear()
        at_once = asyncio.Semaphore(_DRY_RUNS_AT_ONCE)
        validated = {}

        async def validate(template: Template) -> None:
            async with at_once:
                validated[template.pool] = template, await dry_run(self._api, self._name, template)

        try:
            async with asyncio.TaskGroup() as tasks:
                for template in self._templates.items.values():
                    if self.validated.get(template.pool) == (template, None):
                        validated[template.pool] = template, None
                    else:
                        tasks.create_task(validate(template))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        if validated != self.validated:
            revisions = {(self._name, pool): revision_of(*pair) for pool, pair in validated.items()}
            self.revisions = {key: revision for key, revision in revisions.items() if revision}
        self.validated = validated
        self._changed()
