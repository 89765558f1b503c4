"""Drain and delete a scale set that has left the fleet. Until then, it keeps jobs from others."""

import asyncio
import logging
import time

from autoscaler.cancellation import stop_if_cancelled
from autoscaler.github.actions import Actions
from autoscaler.github.draining import DrainingListener
from autoscaler.github.errors import GitHubError
from autoscaler.github.sessions import SessionHandler
from autoscaler.model.footprint import UsedScaleSet
from autoscaler.model.timings import Timings
from autoscaler.service.config.targets import Targets
from autoscaler.service.controllers.footprint import Footprint
from autoscaler.service.reports.audit import audit_log
from autoscaler.service.runtime.tasks import background

log = logging.getLogger(__name__)

_UNCONNECTED_SECONDS = 7 * 86400  # GitHub then deletes a scale set by itself


class FormerScaleSet:
    """The worker that drains and deletes one scale set."""

    def __init__(
        self,
        used: UsedScaleSet,
        targets: Targets,
        handler: SessionHandler,
        footprint: Footprint,
        timings: Timings,
    ) -> None:
        self.used = used
        self.busy: int | None = None
        """How many of its runners have a job, as of the latest pass."""
        self._targets, self._handler = targets, handler
        self._footprint, self._timings = footprint, timings
        self._listener: DrainingListener | None = None
        self._problem: str | None = None

    async def run(self) -> None:
        # Other replicas may not have the new file yet, and another listener may be taking over.
        await asyncio.sleep(self._timings.former_scale_set)
        if actions := self._client():
            self._listener = DrainingListener(actions, self.used, self._handler, self._timings)
            async with background({"listener": self._listener.run}):
                await self._drain(self._listener)
        self._footprint.release(self.used)
        await asyncio.Event().wait()  # the next pass dismisses this worker

    def warning(self) -> str:
        problem = self._problem or (self._listener and self._listener.view().problem)
        if self.busy:
            state = f"It is deleted once its running jobs ({self.busy}) have ended"
        elif problem and problem != "connecting":
            state = f"It cannot be deleted yet: {problem}"
        else:
            state = "It is deleted once it has no running job"
        return (
            f"{self._name} has left the fleet, and jobs that GitHub has queued for it wait until "
            f"it is deleted. {state}"
        )

    @property
    def _name(self) -> str:
        address = self.used.address
        return (
            f"scale set {address.name} in runner group {address.runner_group} of {self.used.scope}"
        )

    def _client(self) -> Actions | None:
        try:
            return self._targets.of_scope(self.used.scope, self.used.address.target)
        except GitHubError as error:
            log.warning("%s is left for GitHub to delete: %s", self._name, error)
            return None

    async def _drain(self, listener: DrainingListener) -> None:
        heard_at = time.monotonic()
        while not listener.gone:
            view = listener.view()
            heard_at = heard_at if view.problem else time.monotonic()
            if view.lasting_conflict:
                log.warning("%s has another listener, so it is left alone", self._name)
                return
            if time.monotonic() - heard_at > _UNCONNECTED_SECONDS:
                return
            if self.busy == 0 and await self._delete(listener):
                audit_log.info("deleted %s, which had left the fleet", self._name)
                return
            stop_if_cancelled()
            await asyncio.sleep(self._timings.former_scale_set / 6)

    async def _delete(self, listener: DrainingListener) -> bool:
        try:
            await listener.delete_if_drained()
        except GitHubError as error:
            self._problem = str(error)
        else:
            self._problem = None
        return listener.gone
