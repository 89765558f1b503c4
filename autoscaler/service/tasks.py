"""Owners for long-lived tasks."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, Generic, Protocol, TypeVar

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
    async def run(self) -> None: ...


W = TypeVar("W", bound=Worker)
Spec = TypeVar("Spec", bound=Hashable)


class Crew(Generic[Spec, W]):
    """One worker per name, replaced only when its spec changes: a reload disturbs no other."""

    def __init__(self, tasks: asyncio.TaskGroup, hire: Callable[[str, Spec], W]) -> None:
        self.workers: dict[str, W] = {}
        self._tasks, self._hire = tasks, hire
        self._running: dict[str, tuple[Spec, asyncio.Task[None]]] = {}

    def staff(self, wanted: Mapping[str, Spec]) -> None:
        for name, (spec, task) in list(self._running.items()):
            if wanted.get(name) != spec:
                task.cancel()
                del self._running[name], self.workers[name]
        for name in wanted.keys() - self._running.keys():
            worker = self.workers[name] = self._hire(name, wanted[name])
            self._running[name] = wanted[name], self._tasks.create_task(worker.run(), name=name)
