"""Runs a probe pod that resembles a pool's jobs, and collects its report."""

import asyncio
import logging
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from autoscaler.arc.objects import Template, core_path
from autoscaler.arc.pods import read_pod
from autoscaler.arc.probe_pod import PROBE_CONTAINER, probe_pod
from autoscaler.arc.probe_script import read_report
from autoscaler.kube import untrusted
from autoscaler.kube.api import Api, Json, StatusError
from autoscaler.kube.untrusted import part, parts
from autoscaler.model.clusters import ClusterError, ClusterRefusedError, Phase
from autoscaler.model.nodes import Probe
from autoscaler.model.objects import PROBE_KEY

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.05, 1.0
_OVERDUE_SECONDS = 300  # allows for another machine's clock
_MAX_SWEPT = 10


async def run_probe(
    api: Api,
    namespace: str,
    template: Template,
    *,
    node: str | None = None,
    targets: Sequence[str] = (),
    seconds: float,
) -> Probe:
    """Runs one probe. A pod that is refused, fails or is late gives a `problem` in the result.

    An outage of the cluster raises ClusterError instead.
    """
    pods, name = core_path(namespace, "pods"), f"probe-{secrets.token_hex(6)}"
    try:
        pod = probe_pod(name, template, node, targets, seconds, time.time())
    except ValueError as error:
        return Probe(str(error))
    await _sweep(api, pods)
    # Cancelling the call would not stop the server, and the pod could appear after its deletion.
    creation = asyncio.create_task(api.request("POST", pods, body=pod))
    try:
        await asyncio.shield(creation)
        return await _outcome(api, f"{pods}/{name}", targets, seconds)
    except ClusterRefusedError as error:
        return Probe(str(error))
    finally:
        with suppress(ClusterError):
            await creation
        await _delete(api, f"{pods}/{name}")


async def _outcome(api: Api, path: str, targets: Sequence[str], seconds: float) -> Probe:
    began, pause = time.monotonic(), _FIRST_PAUSE_SECONDS
    started: float | None = None
    while True:
        pod, elapsed = await api.request("GET", path), time.monotonic() - began
        seen, state = read_pod(pod), _container_state(pod)
        if started is None and state.keys() & {"running", "terminated"}:
            started = elapsed
        if ended := part(state, "terminated"):
            return replace(_ending(ended, targets), node=seen.node, start_seconds=started or 0)
        if seen.phase in (Phase.FAILED, Phase.LOST):
            return Probe(f"its pod failed: {seen.detail or 'no reason is given'}", seen.node)
        if elapsed >= seconds:
            late = f"its pod did not {'start' if started is None else 'end'} in {seconds:g} s"
            return Probe(f"{late}: {seen.detail}" if seen.detail else late, seen.node)
        await asyncio.sleep(min(pause, seconds - elapsed))
        pause = min(1.5 * pause, _MAX_PAUSE_SECONDS)


def _container_state(pod: Json) -> Json:
    statuses = parts(part(pod, "status").get("containerStatuses"))
    return next((part(s, "state") for s in statuses if s.get("name") == PROBE_CONTAINER), {})


def _ending(ended: Json, targets: Sequence[str]) -> Probe:
    if code := untrusted.whole(ended.get("exitCode"), 1):
        why = untrusted.text(ended.get("message")) or untrusted.text(ended.get("reason"))
        return Probe(f"its pod exited with {code}" + (f": {why}" if why else ""))
    return read_report(ended.get("message"), targets)


async def _sweep(api: Api, pods: str) -> None:
    """Deletes overdue probe pods, which a killed or disconnected process has left behind."""
    with suppress(ClusterRefusedError):
        found = await api.request("GET", pods, {"labelSelector": PROBE_KEY, "limit": _MAX_SWEPT})
        for pod in parts(found.get("items"))[:_MAX_SWEPT]:
            name = untrusted.name(part(pod, "metadata").get("name"))
            due = untrusted.word(part(pod, "metadata", "labels").get(PROBE_KEY))
            if name and due.isdigit() and int(due) < time.time() - _OVERDUE_SECONDS:
                await _delete(api, f"{pods}/{name}")


async def _delete(api: Api, path: str) -> None:
    try:
        await api.request("DELETE", path, {"gracePeriodSeconds": 0})
    except ClusterError as error:
        if not (isinstance(error, StatusError) and error.status in (403, 404)):
            log.warning("%s is left for the next probe to remove: %s", path, error)
