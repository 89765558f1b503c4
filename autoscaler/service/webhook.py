"""POST /webhook."""

import json
import logging
import math
import re
import time
from collections.abc import Callable, Sequence
from functools import cache

from aiohttp import web

from autoscaler.github.webhooks import MalformedDeliveryError, is_signed, read_job
from autoscaler.service.fleet_file import FleetSource
from autoscaler.service.http import Allowance, RefusalError, read_body
from autoscaler.store import Store, StoreError

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 25 * 1024**2
UNVERIFIED_BYTES = 4 * MAX_BODY_BYTES

Secrets = Callable[[str | None], Sequence[str]]
"""Those of a GitHub target."""

_JSON = {"Content-Type": "application/json; charset=utf-8"}
_REFUSALS_REMEMBERED_SECONDS = 900
_GITHUB_HOSTED = re.compile(r"(ubuntu|windows|macos)-(latest|slim|\d).*", re.IGNORECASE)


class Refusals:
    """Bad signatures. A wrong secret shows nowhere else, since statistics cover for it."""

    def __init__(self) -> None:
        self._count, self._last_at = 0, -math.inf

    def note(self, now: float) -> None:
        if self.warning(now) is None:
            self._count = 0
            log.warning("refused a delivery with a bad signature; see 'autoscaler status'")
        self._count, self._last_at = self._count + 1, now

    def warning(self, now: float) -> str | None:
        if now - self._last_at > _REFUSALS_REMEMBERED_SECONDS:
            return None
        return (
            f"deliveries refused for a bad signature: {self._count}. If they are GitHub's, "
            "its webhook has another secret than AUTOSCALER_WEBHOOK_SECRET"
        )


class Receiver:
    def __init__(self, source: FleetSource, store: Store, secrets: Secrets) -> None:
        self._source, self._store, self._secrets = source, store, secrets
        self.refusals = Refusals()
        self._unverified = Allowance(UNVERIFIED_BYTES)

    async def handle(self, request: web.Request) -> web.Response:
        """The answer shows in GitHub's delivery log, so it says what became of the event."""
        try:
            return web.Response(body=_answer(await self._receive(request)), headers=_JSON)
        except RefusalError as refusal:
            return refusal.as_response()

    async def _receive(self, request: web.Request) -> str:
        body = await read_body(request, MAX_BODY_BYTES, self._unverified)
        secrets = [s for target in self._source.fleet.targets for s in self._secrets(target)]
        if not is_signed(body, request.headers.get("X-Hub-Signature-256", ""), secrets):
            self.refusals.note(time.time())
            raise RefusalError(401, "the signature does not match AUTOSCALER_WEBHOOK_SECRET")
        if not (event := request.headers.get("X-GitHub-Event")):
            raise RefusalError(400, "the X-GitHub-Event header is missing")
        if event != "workflow_job":
            return "pong" if event == "ping" else "ignored: not a workflow_job event"
        try:
            job = read_job(body, time.time())
        except MalformedDeliveryError as error:
            raise RefusalError(400, f"malformed workflow_job: {error}") from None
        if job is None:
            return "ignored: an action that changes no job's state"

        served = bool(self._source.fleet.pools_serving(job.labels, job.repository))
        if not served and all(map(_GITHUB_HOSTED.fullmatch, job.labels)):
            return "ignored: a job for GitHub's own runners"
        try:
            # Kept even if unserved: `explain` can then say so, and a new pool can pick it up.
            await self._store.jobs.report(job, served=served)
        except StoreError as error:
            log.error("job %d was not stored: %s", job.id, error)
            raise RefusalError(503, "the event could not be stored; redeliver it") from None
        return "stored" if served else "noted: no pool has these labels"


@cache
def _answer(result: str) -> bytes:
    return json.dumps({"result": result}).encode()
