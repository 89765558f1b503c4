"""The admin API, as the leader answers it: status, explanations, cordons and the job history."""

import asyncio
import json
import time
from contextlib import suppress
from functools import partial

from aiohttp import web
from pydantic import BaseModel, Field

from autoscaler.errors import UserError, suggest
from autoscaler.fleet.values import Day
from autoscaler.github.errors import GitHubError
from autoscaler.model.cordons import Cordon
from autoscaler.model.runners import ACTIVE
from autoscaler.scheduling import Plan
from autoscaler.scheduling.demand import pool_of
from autoscaler.service.admin.calls import Answer, Call, Route
from autoscaler.service.admin.context import AdminContext
from autoscaler.service.admin.listener import AdminListener
from autoscaler.service.admin.relay import Relay
from autoscaler.service.admin.routes.credits import CreditRoutes
from autoscaler.service.admin.routes.maintenance import MaintenanceRoutes
from autoscaler.service.admin.routes.nodes import NodeRoutes
from autoscaler.service.admin.routes.onboarding import AdmissionRoutes
from autoscaler.service.admin.routes.rollouts import RolloutRoutes
from autoscaler.service.admin.routes.status_page import PAGE_PATH, StatusPage
from autoscaler.service.config.fleet_file import FleetSource
from autoscaler.service.controllers.cordons import cordons_in_effect, lift
from autoscaler.service.election import Replica
from autoscaler.service.loop import Leader
from autoscaler.service.public.webhook import Refusals
from autoscaler.service.reports.audit import audit_log, audit_trail
from autoscaler.service.reports.explain import explanation, job_report
from autoscaler.service.reports.status import Json, cordon_report, runner_report, status_report
from autoscaler.service.runtime.http import RefusalError, parse
from autoscaler.store import Store, StoreError
from autoscaler.store.jobs import JobRecord

_FIRST_PASS_SECONDS = 15
_REASON_LENGTH = 500
_AUDIT_PAGE = 1000


class _TracePage(BaseModel):
    day: Day
    cursor: int = Field(0, ge=0, lt=2**64)


class Admin:
    def __init__(
        self,
        source: FleetSource,
        store: Store,
        context: Replica | Leader,
        refusals: Refusals,
        token: str | None,
    ) -> None:
        """A bare Leader is taken to lead for ever."""
        self._source, self._store, self._context, self._token = source, store, context, token
        self._replica = context if isinstance(context, Replica) else None
        self._refusals = refusals
        page = StatusPage(self._plan, partial(self._report, brief=True), lambda: self._leader)
        upkeep = AdminContext(source, lambda: self._leader, self._plan, self._next_pass)
        routes = [
            Route("GET", PAGE_PATH, page.answer),
            Route("GET", "/api/v1/status", self._status),
            Route("GET", "/api/v1/runners", self._runners),
            Route("GET", "/api/v1/audit", self._audit),
            Route("GET", "/api/v1/jobs/{id}", self._job),
            Route("GET", "/api/v1/jobs/{id}/explanation", self._explanation),
            Route("GET", "/api/v1/trace", self._trace),
            Route("POST", "/api/v1/clusters/{name}/{action:cordon|drain}", self._cordon),
            Route("POST", "/api/v1/clusters/{name}/uncordon", self._uncordon),
            Route("POST", "/api/v1/pools/{name}/delete-scale-set", self._delete_scale_set),
            *CreditRoutes(source, store, lambda: self._leader).routes(),
            *RolloutRoutes(self._plan, lambda: self._leader).routes(),
            *AdmissionRoutes(upkeep).routes(),
            *NodeRoutes(upkeep).routes(),
            *MaintenanceRoutes(upkeep).routes(),
        ]
        self._routes = {(route.method, route.path): route for route in routes}

    def application(
        self, relay: Relay | None = None, read_token: str | None = None
    ) -> web.Application:
        routes = self._routes.values()
        return AdminListener(routes, self.answer, relay, self._token, read_token).application()

    async def answer(self, call: Call) -> Answer:
        try:
            if (route := self._routes.get((call.method, call.path))) is None:
                raise RefusalError(501, "the leader runs an older release. Finish the upgrade.")
            return Answer(json.dumps(await route.handler(call)))
        except RefusalError as refusal:
            return Answer.refusal(refusal.status, str(refusal))
        except UserError as error:
            return Answer.refusal(400, str(error))
        except StoreError as error:
            return Answer.refusal(503, f"{error}. Try again once Redis is back.")

    @property
    def _leader(self) -> Leader:
        if leader := self._context.term if isinstance(self._context, Replica) else self._context:
            return leader
        raise RefusalError(503, "the leader has just changed. Try again.")

    # Reports

    async def _plan(self) -> Plan:
        if self._leader.plan is None:
            await self._next_pass()
        if self._leader.plan is None:
            why = f"scheduling has not begun: {self._leader.problem}."
            starting = "the service is still starting. Try again in a moment."
            raise RefusalError(503, why if self._leader.problem else starting)
        return self._leader.plan

    async def _next_pass(self) -> None:
        with suppress(TimeoutError, StoreError):
            await asyncio.wait_for(self._leader.catch_up(), _FIRST_PASS_SECONDS)

    async def _status(self, call: Call) -> Json:
        return await self._report(await self._plan(), call)

    async def _report(self, plan: Plan, call: Call, *, brief: bool = False) -> Json:
        leader, unserved = self._leader, []
        if not leader.problem:  # the report is needed most when Redis is down
            with suppress(StoreError):
                unserved = await self._store.jobs.unserved(time.time())
        report = status_report(plan, leader, self._source, unserved, brief=brief)
        report["warnings"] += filter(None, [self._refusals.warning(time.time())])
        if replica := self._replica:
            report["replicas"], warnings = await replica.presence.report(
                replica.holder, call.asked, redis_is_up=not leader.problem
            )
            report["warnings"] += warnings
        return report

    async def _runners(self, call: Call) -> Json:
        runners = (await self._plan()).snapshot.runners
        return {"runners": [runner_report(runner) for runner in runners]}

    async def _audit(self, call: Call) -> Json:
        calls = await self._store.gateway.audit_trail(_AUDIT_PAGE)
        adjustments = audit_trail(await self._store.records.adjustments())
        return {"gateway": calls, "credits": adjustments[:_AUDIT_PAGE]}

    async def _trace(self, call: Call) -> Json:
        page = parse(_TracePage, call.query)
        cursor, jobs = await self._store.traces.page(page.day, page.cursor)
        rows = [job._asdict() for job in jobs]
        return {"jobs": rows, "cursor": str(cursor) if cursor else None}

    async def _job(self, call: Call) -> Json:
        record = await self._record(call)
        pool = pool_of(record.job, (await self._plan()).snapshot)
        if pool is None and record.runner is None:
            raise RefusalError(404, f"job {record.job.id} has labels that no pool serves.")
        return job_report(record, pool)

    async def _explanation(self, call: Call) -> Json:
        await self._next_pass()
        return explanation(await self._record(call), await self._plan())

    async def _record(self, call: Call) -> JobRecord:
        text = call.parts["id"]
        if (
            text.isdecimal()
            and len(text) < 20
            and (record := await self._store.jobs.get(int(text)))
        ):
            return record
        raise RefusalError(
            404,
            f"job {text[:40]} is unknown: no webhook for it was accepted, it was for GitHub's own "
            "runners, or it ended over two days ago. GitHub's webhook settings list deliveries.",
        )

    # Cordons

    async def _cordon(self, call: Call) -> Json:
        name, body = call.parts["name"], call.body
        pool = _optional_text(body, "pool")
        self._require_known(name, pool)
        reason = (_optional_text(body, "reason") or "")[:_REASON_LENGTH]
        action = call.parts["action"]
        await self._store.cordon(Cordon(name, pool, action == "drain", reason, time.time()))
        audit_log.info("%s cluster=%r pool=%r reason=%r", action, name, pool, reason)
        return await self._cordons_of(name)

    async def _uncordon(self, call: Call) -> Json:
        name, pool = call.parts["name"], _optional_text(call.body, "pool")
        # It may be a leftover of a cluster or pool that has been removed.
        if not await lift(self._source, self._store, name, pool):
            self._require_known(name, pool)
        audit_log.info("uncordon cluster=%r pool=%r", name, pool)
        return await self._cordons_of(name)

    async def _cordons_of(self, name: str) -> Json:
        await self._next_pass()  # so that once this answers, nothing more is placed there
        in_effect = await cordons_in_effect(self._source, self._store)
        cordons = [cordon_report(cordon) for cordon in in_effect if cordon.cluster == name]
        return {"cluster": name, "cordons": cordons}

    async def _delete_scale_set(self, call: Call) -> Json:
        try:  # GitHub knows nothing of the lease, so this must not act on an ended term's plan
            await asyncio.wait_for(self._leader.catch_up(), _FIRST_PASS_SECONDS)
        except (TimeoutError, StoreError):
            raise RefusalError(503, "scheduling is paused, so nothing was changed.") from None
        pool, snapshot = call.parts["name"], (await self._plan()).snapshot
        scale_set_id, actuator = snapshot.scale_set(pool).id, self._leader.actuator
        if scale_set_id is None or actuator is None:
            raise RefusalError(404, f"this service knows no scale set for pool '{pool}'.")
        if any(runner.pool == pool and runner.state in ACTIVE for runner in snapshot.runners):
            raise RefusalError(409, f"{pool} still has runners. Drain it on every cluster.")
        try:
            await actuator.pools.delete_scale_set(pool, scale_set_id)
        except GitHubError as error:
            raise RefusalError(502, f"{error}. Nothing was changed.") from None
        audit_log.info("deleted scale set %d of pool %r", scale_set_id, pool)
        return {"pool": pool, "deleted": scale_set_id}

    def _require_known(self, name: str, pool: str | None) -> None:
        clusters = self._source.fleet.clusters
        if name not in clusters:
            raise RefusalError(404, f"no cluster is called '{name}'. {suggest(name, clusters)}")
        if pool is not None and pool not in (offered := clusters[name].pools):
            raise RefusalError(404, f"{name} offers no pool '{pool}'. {suggest(pool, offered)}")


def _optional_text(body: dict[str, object], field: str) -> str | None:
    if (value := body.get(field)) is None:
        return None
    if not isinstance(value, str):
        raise RefusalError(400, f"'{field}' must be text.")
    return value.encode(errors="replace").decode()
