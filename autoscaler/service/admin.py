"""The admin listener: status, explanations, cordons and the job history."""

import asyncio
import base64
import hmac
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import urlsplit

from aiohttp import web
from pydantic import BaseModel, Field

from autoscaler.errors import UserError, suggest
from autoscaler.fleet.addresses import is_loopback
from autoscaler.fleet.values import Day
from autoscaler.github.errors import GitHubError
from autoscaler.model.controls import Cordon
from autoscaler.model.runners import ACTIVE
from autoscaler.scheduling import Plan
from autoscaler.scheduling.demand import pool_of
from autoscaler.service.audit import audit_log, audit_trail
from autoscaler.service.cordons import cordons_in_effect, lift
from autoscaler.service.credit_routes import CreditRoutes
from autoscaler.service.explain import explanation, job_report
from autoscaler.service.fleet_file import FleetSource
from autoscaler.service.http import RefusalError, credential, parse, read_object
from autoscaler.service.leader import Leader
from autoscaler.service.page import CONTENT_SECURITY_POLICY, status_page
from autoscaler.service.status import Json, cordon_report, runner_report, status_report
from autoscaler.service.webhook import Refusals
from autoscaler.store import Store, StoreError
from autoscaler.store.jobs import JobRecord
from autoscaler.telemetry.metrics import exposition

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
        leader: Leader,
        refusals: Refusals,
        token: str | None,
    ) -> None:
        self._source, self._store, self._leader, self._token = source, store, leader, token
        self._refusals = refusals

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard])
        app.add_routes(
            [
                web.get("/", self._page),
                web.get("/metrics", self._metrics),
                web.get("/api/v1/status", self._status),
                web.get("/api/v1/runners", self._runners),
                web.get("/api/v1/audit", self._audit),
                web.get("/api/v1/jobs/{id}", self._job),
                web.get("/api/v1/jobs/{id}/explanation", self._explanation),
                web.get("/api/v1/trace", self._trace),
                web.post("/api/v1/clusters/{name}/{action:cordon|drain}", self._cordon),
                web.post("/api/v1/clusters/{name}/uncordon", self._uncordon),
                web.post("/api/v1/pools/{name}/delete-scale-set", self._delete_scale_set),
                *CreditRoutes(self._source, self._store, self._leader).routes(),
            ]
        )
        return app

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        try:
            self._admit(request)
            return await handler(request)
        except RefusalError as refusal:
            return refusal.as_response()
        except UserError as error:
            return RefusalError(400, str(error)).as_response()
        except StoreError as error:
            return RefusalError(503, f"{error}. Try again once Redis is back.").as_response()

    def _admit(self, request: web.Request) -> None:
        if self._token:
            given = credential(request, "bearer") or _password(request)
            if not hmac.compare_digest(given.encode(errors="replace"), self._token.encode()):
                message = "the admin token is missing or wrong. Set AUTOSCALER_ADMIN_TOKEN."
                raise RefusalError(401, message, {"WWW-Authenticate": 'Basic realm="autoscaler"'})
        # A web page can point its own name at loopback, or post a form there.
        elif not is_loopback(_host_name(request)):
            raise RefusalError(403, "without an admin token, use localhost or 127.0.0.1.")
        if request.method == "POST" and request.content_type != "application/json":
            raise RefusalError(415, "send Content-Type: application/json.")

    # Reports

    async def _plan(self) -> Plan:
        if self._leader.plan is None:
            await self._next_pass()
        if self._leader.plan is None:
            raise RefusalError(503, "the service is still starting. Try again in a moment.")
        return self._leader.plan

    async def _next_pass(self) -> None:
        with suppress(TimeoutError, StoreError):
            await asyncio.wait_for(self._leader.catch_up(), _FIRST_PASS_SECONDS)

    async def _report(self) -> Json:
        plan, unserved = await self._plan(), []
        if not self._leader.problem:  # the report is needed most when Redis is down
            with suppress(StoreError):
                unserved = await self._store.jobs.unserved(time.time())
        report = status_report(plan, self._leader, self._source, unserved)
        report["warnings"] += filter(None, [self._refusals.warning(time.time())])
        return report

    async def _status(self, request: web.Request) -> web.Response:
        return web.json_response(await self._report())

    async def _page(self, request: web.Request) -> web.Response:
        headers = {"Content-Security-Policy": CONTENT_SECURITY_POLICY}
        page = status_page(await self._report())
        return web.Response(text=page, content_type="text/html", headers=headers)

    async def _metrics(self, request: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=exposition(await self._report()), headers=headers)

    async def _runners(self, request: web.Request) -> web.Response:
        runners = (await self._plan()).board.snapshot.runners
        return web.json_response({"runners": [runner_report(runner) for runner in runners]})

    async def _audit(self, request: web.Request) -> web.Response:
        calls = await self._store.gateway.audit_trail(_AUDIT_PAGE)
        adjustments = audit_trail(await self._store.records.adjustments())
        return web.json_response({"gateway": calls, "credits": adjustments[:_AUDIT_PAGE]})

    async def _trace(self, request: web.Request) -> web.Response:
        page = parse(_TracePage, request.query)
        cursor, jobs = await self._store.traces.page(page.day, page.cursor)
        rows = [job._asdict() for job in jobs]
        return web.json_response({"jobs": rows, "cursor": str(cursor) if cursor else None})

    async def _job(self, request: web.Request) -> web.Response:
        record = await self._record(request)
        pool = pool_of(record.job, (await self._plan()).board.snapshot)
        if pool is None and record.runner is None:
            raise RefusalError(404, f"job {record.job.id} has labels that no pool serves.")
        return web.json_response(job_report(record, pool))

    async def _explanation(self, request: web.Request) -> web.Response:
        await self._next_pass()
        return web.json_response(explanation(await self._record(request), await self._plan()))

    async def _record(self, request: web.Request) -> JobRecord:
        text = request.match_info["id"]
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

    async def _cordon(self, request: web.Request) -> web.Response:
        name, body = request.match_info["name"], await read_object(request)
        pool = _optional_text(body, "pool")
        self._require_known(name, pool)
        reason = (_optional_text(body, "reason") or "")[:_REASON_LENGTH]
        action = request.match_info["action"]
        await self._store.cordon(Cordon(name, pool, action == "drain", reason, time.time()))
        audit_log.info("%s cluster=%r pool=%r reason=%r", action, name, pool, reason)
        return await self._cordons_of(name)

    async def _uncordon(self, request: web.Request) -> web.Response:
        name, pool = request.match_info["name"], _optional_text(await read_object(request), "pool")
        # It may be a leftover of a cluster or pool that has been removed.
        if not await lift(self._source, self._store, name, pool):
            self._require_known(name, pool)
        audit_log.info("uncordon cluster=%r pool=%r", name, pool)
        return await self._cordons_of(name)

    async def _cordons_of(self, name: str) -> web.Response:
        await self._next_pass()  # so that once this answers, nothing more is placed there
        in_effect = await cordons_in_effect(self._source, self._store)
        cordons = [cordon_report(cordon) for cordon in in_effect if cordon.cluster == name]
        return web.json_response({"cluster": name, "cordons": cordons})

    async def _delete_scale_set(self, request: web.Request) -> web.Response:
        await self._next_pass()
        pool, snapshot = request.match_info["name"], (await self._plan()).board.snapshot
        scale_set_id, workforce = snapshot.scale_set(pool).id, self._leader.workforce
        if scale_set_id is None or workforce is None:
            raise RefusalError(404, f"this service knows no scale set for pool '{pool}'.")
        if any(runner.pool == pool and runner.state in ACTIVE for runner in snapshot.runners):
            raise RefusalError(409, f"{pool} still has runners. Drain it on every cluster.")
        try:
            await workforce.pools.delete_scale_set(pool, scale_set_id)
        except GitHubError as error:
            raise RefusalError(502, f"{error}. Nothing was changed.") from None
        audit_log.info("deleted scale set %d of pool %r", scale_set_id, pool)
        return web.json_response({"pool": pool, "deleted": scale_set_id})

    def _require_known(self, name: str, pool: str | None) -> None:
        clusters = self._source.fleet.clusters
        if name not in clusters:
            raise RefusalError(404, f"no cluster is called '{name}'. {suggest(name, clusters)}")
        if pool is not None and pool not in (offered := clusters[name].pools):
            raise RefusalError(404, f"{name} offers no pool '{pool}'. {suggest(pool, offered)}")


def _password(request: web.Request) -> str:
    """A browser can send the token this way."""
    try:
        return base64.b64decode(credential(request, "basic")).decode().partition(":")[2]
    except ValueError:
        return ""


def _host_name(request: web.Request) -> str:
    try:
        return urlsplit(f"//{request.host}").hostname or ""
    except ValueError:
        return ""


def _optional_text(body: dict[str, object], field: str) -> str | None:
    if (value := body.get(field)) is None:
        return None
    if not isinstance(value, str):
        raise RefusalError(400, f"'{field}' must be text.")
    return value.encode(errors="replace").decode()
