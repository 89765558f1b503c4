"""Maintenance windows and the timetable in the admin API."""

import secrets
import time
from datetime import UTC

from pydantic import BaseModel, Field

from autoscaler.fleet.values import Moment, Seconds
from autoscaler.kube import untrusted
from autoscaler.model.maintenance import Window
from autoscaler.service.admin.calls import Call, Route
from autoscaler.service.admin.context import AdminContext
from autoscaler.service.admin.routes.rolling_maintenance import TrainRoutes
from autoscaler.service.reports.audit import audit_log
from autoscaler.service.reports.maintenance import Json, timetable, window_report
from autoscaler.service.runtime.http import RefusalError, parse

_DAY = 86400
_MAX_WINDOWS = 500


class _Period(BaseModel):
    days: int = Field(35, ge=1, le=366)


class _NewWindow(BaseModel):
    cluster: str = Field(max_length=200)
    node: str | None = None
    starts: Moment | None = None
    duration: Seconds
    reason: str = Field("", max_length=500)


class _Which(BaseModel):
    id: str = Field(max_length=100)


class MaintenanceRoutes:
    def __init__(self, context: AdminContext) -> None:
        self._context = context

    def routes(self) -> list[Route]:
        return [
            Route("GET", "/api/v1/maintenance", self._timetable),
            Route("POST", "/api/v1/maintenance/add", self._add),
            Route("POST", "/api/v1/maintenance/remove", self._remove),
            *TrainRoutes(self._context).routes(),
        ]

    async def _timetable(self, call: Call) -> Json:
        days, snapshot = (
            parse(_Period, call.query).days,
            (await self._context.plan()).snapshot,
        )
        return timetable(
            snapshot, self._context.leader().controllers.maintenance.train, days * _DAY
        )

    async def _add(self, call: Call) -> Json:
        asked, now = parse(_NewWindow, call.body), time.time()
        cluster = self._context.known_cluster(asked.cluster)
        nodes = (await self._context.plan()).snapshot.view(cluster).nodes
        controller = self._context.leader().controllers.maintenance
        moment = asked.starts and asked.starts.replace(tzinfo=asked.starts.tzinfo or UTC)
        starts = moment.timestamp() if moment else now
        if not 0 < asked.duration <= 366 * _DAY:
            raise RefusalError(400, "a window lasts more than 0, and at most a year.")
        if starts + asked.duration <= now:
            raise RefusalError(400, "that window is over already. A time with no offset is UTC.")
        node = asked.node
        if node is not None and (not untrusted.name(node) or (nodes and node not in nodes)):
            raise RefusalError(404, f"{cluster} has no node '{node[:100]}'. Check its name.")
        if len(controller.added) >= _MAX_WINDOWS:
            raise RefusalError(409, f"there are {_MAX_WINDOWS} windows already. Remove some.")
        key = secrets.token_hex(4)
        window = Window(cluster, starts, starts + asked.duration, asked.reason, node, id=key)
        await controller.set_windows({key: window})
        return await self._done("added", window)

    async def _remove(self, call: Call) -> Json:
        key = parse(_Which, call.body).id
        await self._context.plan()
        controller = self._context.leader().controllers.maintenance
        if (window := controller.added.get(key)) is None:
            raise RefusalError(404, f"no window has the id '{key}'. 'maintenance plan' lists them.")
        await controller.set_windows({key: None})
        return await self._done("removed", window)

    async def _done(self, what: str, window: Window) -> Json:
        audit_log.info("maintenance window %s: %r", what, report := window_report(window))
        await self._context.next_pass()
        return report
