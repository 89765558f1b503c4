"""An event loop whose clock jumps to its next timer, and whose processes can be frozen."""

import asyncio
import itertools
import random
import selectors
import time
from contextlib import ExitStack
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from datetime import datetime
from types import SimpleNamespace
from unittest.mock import patch

from autoscaler.github.errors import RateLimitBackoff
from tests.support.fleets import NOW

_READERS_OF_DATETIME = ("jwt.api_jwt", "githubkit.auth.app", "githubkit.cache.mem_cache")


@dataclass(eq=False)
class Process:
    """Every task that descends from one `spawn`."""

    name: str
    dead: bool = False
    """Nothing that it does reaches anyone."""
    frozen: list[asyncio.Handle] | None = field(default=None, repr=False)
    """While it is stopped, the callbacks that it has missed."""

    def spawn(self, coroutine):
        context = copy_context()
        context.run(PROCESS.set, self)
        return asyncio.create_task(coroutine, name=self.name, context=context)

    def freeze(self):
        self.frozen = self.frozen or []

    def thaw(self):
        asyncio.get_running_loop()._ready.extend(self.frozen or ())
        self.frozen = None


PROCESS = ContextVar("process", default=Process("world"))  # noqa: B039


class Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.now = 0.0
        self.servers = {}
        """By port: a protocol factory, and the context that it runs in."""
        self._ports, self._tasks = itertools.count(1024), itertools.count()
        selector = selectors.SelectSelector()
        selector.select = self._jump
        super().__init__(selector)
        self.set_task_factory(lambda _, *args, **options: _Task(self, *args, **options))

    def time(self):
        return self.now

    def _jump(self, seconds):
        assert seconds is not None, "every task waits for another"
        self.now += seconds or 1e-6  # as on a real clock, no two turns have the same time
        return []

    def run_in_executor(self, executor, function, *args):
        async def inline():
            return function(*args)

        return self.create_task(inline())

    async def create_server(self, protocol, host, port, **options):
        port = port or next(self._ports)
        self.servers[port] = protocol, copy_context()
        return SimpleNamespace(
            sockets=[SimpleNamespace(getsockname=lambda: (host, port))],
            close=lambda: self.servers.pop(port, None),
            wait_closed=lambda: asyncio.sleep(0),
        )


class _Task(asyncio.Task):
    """A TaskGroup cancels in hash order, which would otherwise follow memory addresses."""

    def __init__(self, loop, coroutine, **options):
        self._number = next(loop._tasks)
        super().__init__(coroutine, loop=loop, **options)

    def __hash__(self):
        return self._number


class _Datetime(datetime):
    @classmethod
    def now(cls, tz=None):
        return cls.fromtimestamp(time.time(), tz)


def _run_unless_frozen(handle, run=asyncio.Handle._run):
    process = handle._context.get(PROCESS)
    if process is None or process.frozen is None:
        run(handle)
    else:
        process.frozen.append(handle)


def run(main, seed):
    """Like asyncio.run, with every clock following the loop's, and all chance from the seed."""
    loop, entropy = Loop(), random.Random(f"entropy {seed}")
    replacements = {
        "time.time": lambda: NOW + loop.now,
        "time.monotonic": loop.time,
        "os.urandom": entropy.randbytes,  # uuid
        "random._urandom": entropy.randbytes,  # secrets
        "asyncio.Handle._run": _run_unless_frozen,
    } | {f"{module}.datetime": _Datetime for module in _READERS_OF_DATETIME}
    with ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(patch(name, replacement))
        stack.enter_context(patch.object(RateLimitBackoff.__init__, "__defaults__", (loop.time,)))
        random.seed(seed)
        return stack.enter_context(asyncio.Runner(loop_factory=lambda: loop)).run(main)
