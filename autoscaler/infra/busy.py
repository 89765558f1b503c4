"""Asks a cluster directly for its busy runners, since the service may be down or not installed."""

import asyncio
import base64
import json
import os
from pathlib import Path

from autoscaler.arc.objects import read_runner
from autoscaler.infra.tofu import Json
from autoscaler.infra.workspace import SCRATCH, private_file
from autoscaler.kube.api import Api, StatusError, connect
from autoscaler.model.clusters import ENDED
from autoscaler.model.objects import ARC_API_VERSION

_RUNNERS = f"/apis/{ARC_API_VERSION}/ephemeralrunners"
_PAGE = 500
_NAME = "infra"


def busy_runners(access: Json, folder: Path) -> list[str]:
    """List busy runners in every namespace, stock ARC's too.

    Raises ClusterError if the cluster does not answer.
    """
    if paths := access.get("config_paths"):
        return asyncio.run(_ask(access["config_context"], os.pathsep.join(paths)))
    with private_file(folder / f"{SCRATCH}kubeconfig", json.dumps(_kubeconfig(access))) as path:
        return asyncio.run(_ask(_NAME, str(path)))


async def _ask(context: str, kubeconfig: str) -> list[str]:
    async with connect(context, kubeconfig) as api:
        try:
            runners = [read_runner("", item) for item in await _every_runner(api)]
        except StatusError as error:
            if error.status != 404:
                raise
            # Confirms that this is an API server, which merely lacks ARC.
            await api.request("GET", "/api")
            return []
    return sorted(r.name for r in runners if r.marked_busy and r.phase not in ENDED)


async def _every_runner(api: Api) -> list[Json]:
    items: list[Json] = []
    query: Json = {"limit": _PAGE}
    while True:
        page = await api.request("GET", _RUNNERS, query)
        items += page.get("items") or ()
        if not (more := page.get("metadata", {}).get("continue")):
            return items
        query["continue"] = more


def _kubeconfig(access: Json) -> Json:
    cluster, user = {"server": access.get("host")}, {}
    if authority := access.get("cluster_ca_certificate"):
        cluster["certificate-authority-data"] = base64.b64encode(authority.encode()).decode()
    if token := access.get("token"):
        user["token"] = token
    if plugin := access.get("exec"):
        user["exec"] = {
            "apiVersion": plugin["api_version"],
            "command": plugin["command"],
            "args": plugin.get("args"),
            "env": [{"name": k, "value": v} for k, v in (plugin.get("env") or {}).items()],
        }
    return {
        "clusters": [{"name": _NAME, "cluster": cluster}],
        "users": [{"name": _NAME, "user": user}],
        "contexts": [{"name": _NAME, "context": {"cluster": _NAME, "user": _NAME}}],
    }
