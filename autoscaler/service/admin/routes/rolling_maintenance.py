"""The train in the admin API. Its conductor does the work, and the service keeps the record."""

import time
from collections.abc import Callable
from dataclasses import replace

from pydantic import BaseModel, Field

from autoscaler.maintenance import rolling as rules
from autoscaler.model.maintenance import Step, Train
from autoscaler.service.admin.calls import Call, Route
from autoscaler.service.admin.context import AdminContext
from autoscaler.service.reports.maintenance import Json, train_report
from autoscaler.service.runtime.http import RefusalError, parse


class _Work(BaseModel):
    cluster: str
    step: Step
    failure: str | None = Field(None, max_length=1000)


class _Heartbeat(BaseModel):
    conductor: str = Field(min_length=1, max_length=100)
    depart: bool = False
    """If it is due."""
    now: bool = False
    """Even if it is not."""
    done: _Work | None = None
    leaving: bool = False


class _Resumption(BaseModel):
    skip: bool = False


class TrainRoutes:
    def __init__(self, context: AdminContext) -> None:
        self._context = context

    def routes(self) -> list[Route]:
        return [
            Route("POST", "/api/v1/maintenance/drive", self._drive),
            Route("POST", "/api/v1/maintenance/resume", self._resume),
            Route("POST", "/api/v1/maintenance/cancel", self._cancel),
        ]

    async def _drive(self, call: Call) -> Json:
        """A call that is repeated, because its answer was lost, changes nothing more."""
        said, tracker = parse(_Heartbeat, call.body), (await self._context.plan()).tracker
        snapshot = tracker.snapshot
        if snapshot.observing:
            raise RefusalError(409, "this service only observes, so it cannot drain a cluster.")
        if (policy := snapshot.fleet.maintenance.train) is None:
            raise RefusalError(409, "the service's fleet file has no train. Add maintenance.train.")

        def drive(train: Train | None, now: float) -> Train | None:
            if train is None or train.step is Step.ARRIVED:
                own = train and train.conductor == said.conductor
                due = said.now or rules.is_due(policy, train, now)
                if own or not (said.depart and due):
                    return train
                train = rules.departing(snapshot.fleet, policy, now)
            elif train.conductor != said.conductor and now < train.lease_until:
                wait = f"If it has died, try again in {train.lease_until - now:.0f} s."
                raise RefusalError(409, f"{train.conductor} is driving the train. {wait}")
            if (done := said.done) and (done.cluster, done.step) == (train.cluster, train.step):
                train = train if train.halted else rules.after_work(train, done.failure, now)
            train = train if said.leaving else rules.advanced(train, policy, tracker, now)
            over = said.leaving or train.halted or train.step is Step.ARRIVED
            lease = 0 if over else now + snapshot.timings.conductor
            return replace(train, conductor=said.conductor, lease_until=lease)

        timings = snapshot.timings
        terms = {"hook_timeout": policy.hook_timeout, "lease": timings.conductor}
        return await self._change(drive) | terms | {"poll": 2 * timings.tick}

    async def _resume(self, call: Call) -> Json:
        skip = parse(_Resumption, call.body).skip

        def resume(train: Train | None, now: float) -> Train:
            if train is None or not train.halted:
                raise RefusalError(409, "the train has not halted, so there is nothing to resume.")
            return rules.resumed(train, now, skip=skip)

        return await self._change(resume)

    async def _cancel(self, call: Call) -> Json:
        def cancel(train: Train | None, now: float) -> Train:
            if train is None or train.step is Step.ARRIVED:
                raise RefusalError(409, "no train is under way.")
            if train.step is Step.HOOK and now < train.lease_until:
                fix = "Stop 'maintenance run' first, or jobs would land under it."
                raise RefusalError(409, f"the hook is running for {train.cluster}. {fix}")
            return rules.cancelled(train, now)

        return await self._change(cancel)

    async def _change(self, how: Callable[[Train | None, float], Train | None]) -> Json:
        await self._context.plan()
        controller = self._context.leader().controllers.maintenance
        train = await controller.drive(lambda train: how(train, time.time()))
        await self._context.next_pass()
        return {"train": train and train_report(train, time.time())}
