"""A real Valkey server on loopback, which a test may kill and start again."""

from contextlib import suppress

import redis

from autoscaler.sandbox.rig import free_port
from tests.support.programs import program, spawn, wait_for


class Valkey:
    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self._port}/0"
        self.client = redis.Redis.from_url(self.url, decode_responses=True, retry=None)

    def start(self):
        command = [program("valkey-server"), "--bind", "127.0.0.1", "--port", self._port]
        options = ["--dir", self._folder, "--appendonly", "yes", "--save", ""]
        self._process = spawn(command + options, self._folder / "valkey.log")
        wait_for(self._answers)

    def kill(self):
        self._process.kill()
        self._process.wait()
        self.client.close()

    def _answers(self):
        with suppress(redis.RedisError):
            return self.client.ping()
