"""Admission in the admin API: joining, qualifying, accepting a new identity, and revoking."""

import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

from pydantic import BaseModel, Field

from autoscaler.model.onboarding import Identity, Onboarding, Stage, machine_type
from autoscaler.onboarding import stages as rules
from autoscaler.service.admin.calls import Call, Route
from autoscaler.service.admin.context import AdminContext
from autoscaler.service.controllers.onboarding import totals_of
from autoscaler.service.reports.audit import audit_log
from autoscaler.service.reports.onboarding import admission_report
from autoscaler.service.runtime.http import RefusalError, parse

Json = dict[str, Any]
Word = Annotated[str, Field(max_length=200)]


class _Identified(BaseModel):
    ca: Word | None = None
    uid: Word | None = None

    @property
    def identity(self) -> Identity:
        return Identity(self.ca, self.uid)


class _Qualification(_Identified):
    pools: list[str] = Field(min_length=1)
    failed: list[Word] = Field(max_length=50)


class _Revocation(BaseModel):
    reason: str = Field("", max_length=500)


class AdmissionRoutes:
    def __init__(self, context: AdminContext) -> None:
        self._context = context

    def routes(self) -> list[Route]:
        cluster = "/api/v1/clusters/{name}"
        return [
            Route("GET", f"{cluster}/admission", self._report),
            Route("POST", f"{cluster}/join", self._join),
            Route("POST", f"{cluster}/qualification", self._qualification),
            Route("POST", f"{cluster}/accept", self._accept),
            Route("POST", f"{cluster}/revoke", self._revoke),
        ]

    async def _report(self, call: Call) -> Json:
        name = self._context.known_cluster(call.parts["name"])
        snapshot = (await self._context.plan()).snapshot
        if name not in snapshot.fleet.clusters:
            raise RefusalError(503, f"{name} has only just been added. Try again.")
        return {"cluster": name} | admission_report(snapshot, name)

    async def _join(self, call: Call) -> Json:
        identity, donated = parse(_Identified, call.body).identity, self._is_donated(call)
        return await self._change(
            call, lambda before: rules.joined(before, identity, time.time(), donated=donated)
        )

    async def _qualification(self, call: Call) -> Json:
        said, donated = parse(_Qualification, call.body), self._is_donated(call)
        name, fleet = call.parts["name"], self._context.source.fleet
        if unknown := sorted(set(said.pools) - fleet.clusters[name].pools.keys()):
            fix = "Qualify it with the fleet file that the service has."
            raise RefusalError(409, f"{name} offers no pool '{unknown[0][:100]}'. {fix}")
        tried = {machine_type(fleet, name, pool) for pool in said.pools}
        totals = totals_of(name, (await self._context.plan()).snapshot.results)

        def qualify(before: Onboarding | None) -> Onboarding:
            admission = _not_revoked(name, before or rules.newcomer(time.time(), donated=donated))
            if admission.impostor or rules.differs(admission.pinned, said.identity):
                fix = f"If that is expected, run 'autoscaler cluster accept {name}' first."
                raise RefusalError(409, f"this is not the cluster that joined as {name}. {fix}")
            admission = rules.after_seeing(admission, said.identity)
            return rules.after_qualifying(admission, tried, said.failed, totals, time.time())

        return await self._change(call, qualify)

    async def _accept(self, call: Call) -> Json:
        name, donated = call.parts["name"], self._is_donated(call)
        asked = parse(_Identified, call.body).identity
        seen = (await self._context.plan()).snapshot.view(name).identity

        def accept(before: Onboarding | None) -> Onboarding:
            admission = _not_revoked(name, before or rules.newcomer(time.time(), donated=donated))
            if seen is None:
                raise RefusalError(409, f"{name} is out of reach, so there is nothing to accept.")
            if asked != seen:  # so that what is pinned is what the operator was shown
                raise RefusalError(409, f"{name} now shows {asdict(seen)}. Look at it again.")
            return rules.accepted(admission, seen, time.time(), donated=donated)

        return await self._change(call, accept)

    async def _revoke(self, call: Call) -> Json:
        reason = parse(_Revocation, call.body).reason
        self._context.known_cluster(call.parts["name"])
        return await self._change(call, lambda before: rules.revoked(before, reason, time.time()))

    async def _change(self, call: Call, how: Callable[[Onboarding | None], Onboarding]) -> Json:
        await self._context.plan()
        await self._context.leader().controllers.admissions.change(call.parts["name"], how)
        action = call.path.rpartition("/")[2]
        audit_log.info("%s cluster=%r %r", action, call.parts["name"], call.body)
        await self._context.next_pass()
        return await self._report(call)

    def _is_donated(self, call: Call) -> bool:
        name = self._context.known_cluster(call.parts["name"])
        return self._context.source.fleet.is_donated(name)


def _not_revoked(name: str, admission: Onboarding) -> Onboarding:
    if admission.stage is Stage.REVOKED:
        raise RefusalError(409, f"{name} was revoked. 'autoscaler cluster join' lets it in again.")
    return admission
