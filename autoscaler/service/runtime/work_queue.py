"""A queue of the calls that a scheduling pass wants made, so that no pass waits for them."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Hashable, Mapping

from autoscaler.model.timings import doubling
from autoscaler.service.runtime.tasks import wait_or_tick

log = logging.getLogger(__name__)

WorkItem = Callable[[], Awaitable[None]]


class WorkQueue:
    """Runs calls side by side, with retries. Each pass replaces the list, so nothing stale is done.

    An errand is repeated, with a pause, until it leaves the list. Even a success can be undone,
    as when a placeholder is evicted before any pass has seen it.
    """

    def __init__(
        self,
        name: str,
        concurrency: int,
        retry_seconds: float,
        passing: tuple[type[Exception], ...],
    ) -> None:
        self._name, self._concurrency = name, concurrency
        self._retry_seconds, self._passing = retry_seconds, passing
        self._wanted: Mapping[Hashable, WorkItem] = {}
        self._running: set[Hashable] = set()
        self._paused: dict[Hashable, tuple[int, float]] = {}
        """Failures in a row, and until when."""
        self._last_complaint = 0.0
        self._changed = asyncio.Event()

    def want(self, work_queue: Mapping[Hashable, WorkItem]) -> None:
        """In order of urgency."""
        self._wanted = work_queue
        self._paused = {key: pause for key, pause in self._paused.items() if key in work_queue}
        if work_queue:
            self._changed.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                await wait_or_tick(self._changed, self._retry_seconds)
                now = time.monotonic()
                for key, work_item in self._wanted.items():
                    if len(self._running) >= self._concurrency:
                        break
                    due = now >= self._paused.get(key, (0, 0.0))[1]
                    if due and key not in self._running:
                        self._running.add(key)
                        tasks.create_task(self._attempt(key, work_item))

    async def _attempt(self, key: Hashable, work_item: WorkItem) -> None:
        try:
            await work_item()
            self._paused[key] = 0, time.monotonic() + 2 * self._retry_seconds
        except self._passing as error:
            now, failures = time.monotonic(), self._paused.get(key, (0, 0.0))[0] + 1
            self._paused[key] = failures, now + doubling(self._retry_seconds, failures, most=30)
            if now - self._last_complaint > 10 * self._retry_seconds:  # they fail in crowds
                self._last_complaint = now
                log.warning("%s: %s; will retry", self._name, error)
        finally:
            self._running.discard(key)
            self._changed.set()
