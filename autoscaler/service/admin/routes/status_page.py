"""The status page. The leader draws it, and whichever replica was asked serves it."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from autoscaler.pages.status import status_page, trouble_page
from autoscaler.scheduling import Plan
from autoscaler.service.admin.calls import Answer, Call
from autoscaler.service.loop import Leader
from autoscaler.service.reports.forecasts import Forecasts
from autoscaler.service.reports.overview import View, overview
from autoscaler.service.reports.status import Json

PAGE_PATH = "/"
PAGE_SECONDS = 5
"""How long a standby waits for the leader. The page asks again by itself."""

_REST_FACTOR = 20  # so a view takes a twentieth of the processor, however many people watch it
_MAX_REST_SECONDS = 5
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class StatusPage:
    def __init__(
        self,
        plan: Callable[[], Awaitable[Plan]],
        status: Callable[[Plan, Call], Awaitable[Json]],
        leader: Callable[[], Leader],
    ) -> None:
        self._plan, self._status, self._leader = plan, status, leader
        self._forecasts = Forecasts()
        self._drawing = asyncio.Lock()
        self._drawn: dict[View, tuple[float, Json]] = {}
        """With the time until which each is served."""

    async def answer(self, call: Call) -> Json:
        view, plan = View.asked_by(call.query), await self._plan()
        async with self._drawing:
            now = time.monotonic()
            self._drawn = {key: kept for key, kept in self._drawn.items() if kept[0] > now}
            if view not in self._drawn:
                began = time.process_time()
                page = await self._draw(view, plan, call)
                rest = min((time.process_time() - began) * _REST_FACTOR, _MAX_REST_SECONDS)
                self._drawn[view] = time.monotonic() + rest, page
            return self._drawn[view][1]

    async def _draw(self, view: View, plan: Plan, call: Call) -> Json:
        leader, status = self._leader(), await self._status(plan, call)
        await self._forecasts.refresh(leader, plan.snapshot)
        status["warnings"] += self._forecasts.warnings
        shown, credit = await overview(plan, status, view), self._forecasts.credit
        age = time.time() - plan.snapshot.now
        page = await asyncio.to_thread(status_page, shown, credit, age, paused=bool(leader.problem))
        return page._asdict()


def page_response(answer: Answer) -> web.Response:
    fields = json.loads(answer.text)
    if answer.status != 200:
        fields = trouble_page(fields["error"], passing=answer.status >= 500)._asdict()
    headers = _HEADERS | {"Content-Security-Policy": fields["policy"]}
    response = web.Response(
        text=fields["html"], status=answer.status, content_type="text/html", headers=headers
    )
    response.enable_compression()
    return response
