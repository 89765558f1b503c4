"""Runs long-lived tasks under an owner, which stops them and notices when one fails."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, Generic, Protocol, TypeVar

from autoscaler.cancellation import stop_if_cancelled

log = logging.getLogger(__name__)

_RESTART_SECONDS = 5

Loop = Callable[[], Coroutine[Any, Any, None]]


async def supervise(loops: Mapping[str, Loop]) -> None:
    """Run loops that must never end. Each rides out outages itself, so only a bug stops all."""

    async def run(name: str) -> None:
        await loops[name]()
        raise RuntimeError(f"{name} stopped before shutdown")

    async with asyncio.TaskGroup() as tasks:
        for name in loops:
            tasks.create_task(run(name), name=name)


@asynccontextmanager
async def background(loops: Mapping[str, Loop]) -> AsyncIterator[None]:
    """Run the loops for as long as the block lasts. The block's own error comes out unwrapped."""
    try:
        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(supervise(loops))
            yield
            running.cancel()
    except BaseExceptionGroup as errors:
        raise _sole(errors) from None


def _sole(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error


async def wait_or_tick(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()


class Worker(Protocol):
    """Anything with a `run` method that goes on until it is cancelled."""

    async def run(self) -> None: ...


W = TypeVar("W", bound=Worker)
Spec = TypeVar("Spec", bound=Hashable)


class WorkerSet(Generic[Spec, W]):
    """One worker per name, replaced only when its spec changes: a reload disturbs no other."""

    def __init__(self, tasks: asyncio.TaskGroup, start: Callable[[str, Spec], W]) -> None:
        self.workers: dict[str, W] = {}
        self._tasks, self._start = tasks, start
        self._running: dict[str, tuple[Spec, asyncio.Task[None]]] = {}

    def sync(self, wanted: Mapping[str, Spec]) -> None:
        for name, (spec, _) in list(self._running.items()):
            if wanted.get(name) != spec:
                self.dismiss(name)
        for name in wanted.keys() - self._running.keys():
            worker = self.workers[name] = self._start(name, wanted[name])
            self._running[name] = wanted[name], self._tasks.create_task(_persist(worker), name=name)

    def dismiss(self, name: str) -> None:
        """If it is still wanted, the next `sync` hires another."""
        self._running.pop(name)[1].cancel()
        del self.workers[name]


async def _persist(worker: Worker) -> None:
    """A surprise from one pool or cluster must not take the others, and the webhooks, with it."""
    while True:
        try:
            await asyncio.create_task(worker.run())  # its task groups can mark a task as cancelled
        except Exception:
            log.exception("a worker failed, and will start again")
        stop_if_cancelled()
        await asyncio.sleep(_RESTART_SECONDS)
