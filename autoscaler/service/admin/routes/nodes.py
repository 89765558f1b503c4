"""Node health in the admin API."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from pydantic import BaseModel, Field

from autoscaler.errors import suggest
from autoscaler.health.quarantine import MAX_QUARANTINED, QuarantineManager
from autoscaler.kube import untrusted
from autoscaler.model.quarantine import Cause, Diagnosis
from autoscaler.service.admin.calls import Call, Route
from autoscaler.service.admin.context import AdminContext
from autoscaler.service.reports.audit import audit_log
from autoscaler.service.reports.nodes import (
    Json,
    diagnosis_report,
    health_report,
    quarantine_report,
)
from autoscaler.service.runtime.http import RefusalError, parse

MAX_LISTED = 50  # of one cluster, besides those in quarantine


class _Why(BaseModel):
    reason: str = Field("", max_length=500)


class NodeRoutes:
    def __init__(self, context: AdminContext) -> None:
        self._context = context

    def routes(self) -> list[Route]:
        node = "/api/v1/clusters/{name}/nodes/{node}"
        return [
            Route("GET", "/api/v1/nodes", self._list),
            Route("POST", f"{node}/quarantine", self._quarantine),
            Route("POST", f"{node}/probe", self._probe),
            Route("POST", f"{node}/release", self._release),
        ]

    async def _list(self, call: Call) -> Json:
        now = (await self._context.plan()).snapshot.now
        managers = list(self._context.leader().controllers.nodes.managers.values())
        if name := call.query.get("cluster"):
            managers = [
                manager
                for manager in managers
                if manager.cluster == self._context.known_cluster(name)
            ]
        return {
            "clusters": [
                {"name": manager.cluster} | health_report(manager, now) for manager in managers
            ],
            "nodes": [entry for manager in managers for entry in await notable_nodes(manager)],
        }

    async def _quarantine(self, call: Call) -> Json:
        node, reason = call.parts["node"], parse(_Why, call.body).reason

        def quarantine(manager: QuarantineManager) -> None:
            if not untrusted.name(node) or (manager.nodes and node not in manager.nodes):
                known = list(islice(manager.nodes, 1000))
                fix = suggest(node[:100], known) if known else "Use its name in Kubernetes."
                raise RefusalError(404, f"{manager.cluster} has no node '{node[:100]}'. {fix}")
            if len(manager.quarantined) >= MAX_QUARANTINED:
                raise RefusalError(
                    409, f"{MAX_QUARANTINED} are in quarantine. Drain the cluster instead."
                )
            pool = manager.pool_seen_on(node)
            diagnosis = Diagnosis(Cause.OPERATOR, reason or "an operator asked for it", pool=pool)
            manager.quarantine(node, diagnosis, time.time())

        return await self._change(call, quarantine)

    async def _probe(self, call: Call) -> Json:
        def probe(manager: QuarantineManager) -> None:
            record = manager.quarantined[_held(manager, call)]
            manager.put(replace(record, probe_at=time.time(), probe_note=None))

        return await self._change(call, probe)

    async def _release(self, call: Call) -> Json:
        return await self._change(
            call, lambda manager: manager.release(_held(manager, call), time.time())
        )

    async def _change(self, call: Call, how: Callable[[QuarantineManager], None]) -> Json:
        await self._context.plan()
        cluster, node = self._context.known_cluster(call.parts["name"]), call.parts["node"]
        controller = self._context.leader().controllers.nodes
        manager = controller.manager(cluster)
        await controller.change(cluster, how)
        report = quarantine_report(manager.records[node])
        audit_log.info("%s cluster=%r node=%r", call.path.rpartition("/")[2], cluster, node)
        await self._context.next_pass()
        return report


def _held(manager: QuarantineManager, call: Call) -> str:
    if (node := call.parts["node"]) not in manager.quarantined:
        raise RefusalError(
            404, f"'{node[:100]}' is not in quarantine. 'node list' shows which are."
        )
    return node


async def notable_nodes(manager: QuarantineManager) -> list[Json]:
    """Every node that is left out scores 1."""
    entries = {node: quarantine_report(record) for node, record in manager.records.items()}
    for node, diagnosis in islice(manager.over_cap.items(), MAX_LISTED):
        entries[node] = {"state": "over_cap"} | diagnosis_report(diagnosis)
    suspects = [node for node in manager.suspects() if node not in entries][:MAX_LISTED]
    notable = []
    for node in sorted([*entries, *suspects]):
        await asyncio.sleep(0)  # a whole fleet's assessments at once would stall the leader
        score, data_loss = manager.score_node(node)
        entry = entries.get(node) or (
            data_loss and {"state": "suspect"} | diagnosis_report(data_loss)
        )
        if entry:
            notable.append(
                {"cluster": manager.cluster, "node": node, "score": round(score, 2)} | entry
            )
    return notable
