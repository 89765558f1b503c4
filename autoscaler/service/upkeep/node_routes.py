"""Node health in the admin API."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from pydantic import BaseModel, Field

from autoscaler.clusters import untrusted
from autoscaler.errors import suggest
from autoscaler.health.ward import MOST_HELD, Ward
from autoscaler.model.quarantine import Cause, Charge
from autoscaler.service.audit import audit_log
from autoscaler.service.calls import Call, Route
from autoscaler.service.http import RefusalError, parse
from autoscaler.service.upkeep.node_report import (
    Json,
    charge_report,
    health_report,
    quarantine_report,
)
from autoscaler.service.upkeep.office import Office

_MOST_LISTED = 50  # of one cluster, besides those in quarantine


class _Why(BaseModel):
    reason: str = Field("", max_length=500)


class NodeRoutes:
    def __init__(self, office: Office) -> None:
        self._office = office

    def routes(self) -> list[Route]:
        node = "/api/v1/clusters/{name}/nodes/{node}"
        return [
            Route("GET", "/api/v1/nodes", self._list),
            Route("POST", f"{node}/quarantine", self._quarantine),
            Route("POST", f"{node}/probe", self._probe),
            Route("POST", f"{node}/release", self._release),
        ]

    async def _list(self, call: Call) -> Json:
        now = (await self._office.plan()).board.snapshot.now
        wards = list(self._office.leader().keepers.nodes.wards.values())
        if name := call.query.get("cluster"):
            wards = [ward for ward in wards if ward.cluster == self._office.known_cluster(name)]
        return {
            "clusters": [{"name": ward.cluster} | health_report(ward, now) for ward in wards],
            "nodes": [entry for ward in wards for entry in await notable_nodes(ward)],
        }

    async def _quarantine(self, call: Call) -> Json:
        node, reason = call.parts["node"], parse(_Why, call.body).reason

        def confine(ward: Ward) -> None:
            if not untrusted.name(node) or (ward.nodes and node not in ward.nodes):
                known = list(islice(ward.nodes, 1000))
                fix = suggest(node[:100], known) if known else "Use its name in Kubernetes."
                raise RefusalError(404, f"{ward.cluster} has no node '{node[:100]}'. {fix}")
            if len(ward.held) >= MOST_HELD:
                raise RefusalError(
                    409, f"{MOST_HELD} are in quarantine. Drain the cluster instead."
                )
            pool = ward.pool_seen_on(node)
            charge = Charge(Cause.OPERATOR, reason or "an operator asked for it", pool=pool)
            ward.confine(node, charge, time.time())

        return await self._change(call, confine)

    async def _probe(self, call: Call) -> Json:
        def probe(ward: Ward) -> None:
            record = ward.held[_held(ward, call)]
            ward.put(replace(record, probe_at=time.time(), probe_note=None))

        return await self._change(call, probe)

    async def _release(self, call: Call) -> Json:
        return await self._change(call, lambda ward: ward.release(_held(ward, call), time.time()))

    async def _change(self, call: Call, how: Callable[[Ward], None]) -> Json:
        await self._office.plan()
        cluster, node = self._office.known_cluster(call.parts["name"]), call.parts["node"]
        keeper = self._office.leader().keepers.nodes
        ward = keeper.ward(cluster)
        await keeper.change(cluster, how)
        report = quarantine_report(ward.records[node])
        audit_log.info("%s cluster=%r node=%r", call.path.rpartition("/")[2], cluster, node)
        await self._office.next_pass()
        return report


def _held(ward: Ward, call: Call) -> str:
    if (node := call.parts["node"]) not in ward.held:
        raise RefusalError(
            404, f"'{node[:100]}' is not in quarantine. 'node list' shows which are."
        )
    return node


async def notable_nodes(ward: Ward) -> list[Json]:
    """Every node that is left out scores 1."""
    entries = {node: quarantine_report(record) for node, record in ward.records.items()}
    for node, charge in islice(ward.accused.items(), _MOST_LISTED):
        entries[node] = {"state": "over_cap"} | charge_report(charge)
    suspects = [node for node in ward.suspects() if node not in entries][:_MOST_LISTED]
    notable = []
    for node in sorted([*entries, *suspects]):
        await asyncio.sleep(0)  # a whole fleet's cases at once would stall the leader
        score, suspicion = ward.standing_of(node)
        entry = entries.get(node) or (suspicion and {"state": "suspect"} | charge_report(suspicion))
        if entry:
            notable.append(
                {"cluster": ward.cluster, "node": node, "score": round(score, 2)} | entry
            )
    return notable
