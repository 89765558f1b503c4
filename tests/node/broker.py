"""Connects the runner program in a real container to the simulated GitHub."""

import asyncio
import base64
from collections import namedtuple
from contextlib import asynccontextmanager, suppress

from tests.node.cluster import GITHUB_ADDRESS

BROKER_PORT = 7000  # as in runner.sh
PATIENCE = 150
"""Seconds. It only turns a hang into a failure."""

Step = namedtuple("Step", "code output")


class RunnerConnection:
    def __init__(self, name, writer):
        self.name, self._writer, self.answers = name, writer, asyncio.Queue(1)

    async def run(self, script):
        """Runs a script in the runner's container."""
        self._send("run", base64.b64encode(script.encode()).decode())
        async with asyncio.timeout(PATIENCE):
            code, _, output = (await self.answers.get()).partition(" ")
        step = Step(int(code), base64.b64decode(output).decode(errors="replace"))
        print(f"{self.name}: {script[:200]!r} gave {step}")
        return step

    def allocate(self, size):
        """Makes the runner program itself take this many bytes."""
        self._send("allocate", size)

    def exit_when_stopped_with(self, code):
        self._send("code-when-stopped", code)

    def _send(self, order, argument):
        self._writer.write(f"{order} {argument}\n".encode())


class Broker:
    def __init__(self, world):
        self.workflows = {}
        """For each job, an async function of its RunnerConnection that says if the job passed."""
        self.connected = set()
        """The names of the runners whose program is running."""
        self._world, self._passed = world, set()
        world.conclusion_of = lambda job: "success" if job in self._passed else "failure"

    @asynccontextmanager
    async def running(self):
        attending, arrivals = set(), asyncio.Queue(100)

        async def accept(tasks):
            while True:
                attending.add(tasks.create_task(self._attend(*await arrivals.get())))

        server = await asyncio.start_server(
            lambda *streams: arrivals.put_nowait(streams), GITHUB_ADDRESS, BROKER_PORT, limit=2**20
        )
        try:
            async with asyncio.TaskGroup() as tasks:
                attending.add(tasks.create_task(accept(tasks)))
                yield self
                for task in attending:
                    task.cancel()
        finally:
            server.close()

    async def _attend(self, reader, writer):
        name, _, config = (await reader.readline()).decode().strip().partition(" ")
        try:
            if config and (registered := self._world.runner_holding(config)):
                self.connected.add(name)
                await self._serve(RunnerConnection(name, writer), registered, config, reader)
        finally:
            self.connected.discard(name)
            writer.close()

    async def _serve(self, runner, registered, config, reader):
        async def run_job():
            if await self.workflows[registered.job](runner):
                self._passed.add(registered.job)

        async def listen():
            with suppress(ConnectionError):
                while line := (await reader.readline()).decode().strip():
                    if line != "stopped":
                        await runner.answers.put(line)
                    elif registered.job:
                        self._world.complete(registered.job, "failure")
            working.cancel()  # to the simulated GitHub, the runner has died

        async with asyncio.TaskGroup() as tasks:
            working = tasks.create_task(self._world.work(config, run_job))
            listening = tasks.create_task(listen())
            working.add_done_callback(lambda _: listening.cancel())
