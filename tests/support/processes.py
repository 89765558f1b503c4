"""The `autoscaler` program as a process of its own."""

import os
import subprocess
import sys
from contextlib import asynccontextmanager

import aiohttp

from autoscaler.sandbox.rig import free_port
from tests.support.programs import eventually, spawn

AUTOSCALER = [sys.executable, "-m", "autoscaler"]


def autoscaler(*arguments, env=None, cwd=None):
    command = [*AUTOSCALER, *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | (env or {}), cwd=cwd, capture_output=True, text=True, timeout=200
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


class Serve:
    def __init__(self, folder, env, *flags):
        self._public, self._admin = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        self.url, self.admin_url = f"http://{self._public}", f"http://{self._admin}"
        self.fleet, self.log = folder / "fleet.yaml", folder / "serve.log"
        self._flags, self.env = ["--data-dir", folder / "data", *flags], env

    @asynccontextmanager
    async def running(self):
        addresses = ["--listen", self._public, "--admin-listen", self._admin]
        command = [*AUTOSCALER, "serve", self.fleet, *addresses, *self._flags]
        self.process = spawn(command, self.log, env=os.environ | self.env)
        try:
            async with aiohttp.ClientSession() as self.session:
                await eventually(self._answers)
                yield self
            self.process.terminate()
            await eventually(lambda: self.process.poll() is not None)
            assert "Traceback" not in self.log.read_text()
        finally:
            self.process.kill()
            self.process.wait()
            print(self.log.read_text()[-6000:])

    async def get(self, path):
        async with self.session.get(f"{self.admin_url}/api/v1/{path}") as response:
            return await response.json() if response.ok else None

    async def deliver(self, **request):
        async with self.session.post(f"{self.url}/webhook", **request) as response:
            return response.status

    async def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return await self.get("status")
        except aiohttp.ClientConnectionError:
            return None
