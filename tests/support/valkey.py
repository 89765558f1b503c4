"""Real Valkey servers and Sentinels on loopback, which a test may kill and start again."""

import signal
from contextlib import ExitStack, contextmanager, suppress

import redis

from autoscaler.sandbox.rig import free_port
from tests.support.control_plane import _write_certificate
from tests.support.programs import program, spawn, wait_for


class Valkey:
    def __init__(self, folder, *settings, password=None, tls=None):
        """`settings` are lines of its file. `tls` is a self-signed certificate and its key."""
        self._folder, self.port = folder, free_port()
        self.url = f"redis{'s' if tls else ''}://127.0.0.1:{self.port}/0"
        self._settings = ["bind 127.0.0.1", f"port {0 if tls else self.port}", *settings]
        options = {"password": password, "decode_responses": True, "retry": None, "protocol": 2}
        if password:
            self._settings.append(f"requirepass {password}")
        if tls:
            cert, key = map(str, tls)
            self._settings += [f"tls-port {self.port}", "tls-replication yes"]
            self._settings += [
                f"tls-{n}-file {f}" for n, f in (("cert", cert), ("ca-cert", cert), ("key", key))
            ]
            options |= {"ssl_ca_certs": cert, "ssl_certfile": cert, "ssl_keyfile": key}
        self.client = redis.Redis.from_url(self.url, **options)

    def start(self, mode=("--appendonly", "yes", "--save", "")):
        self._folder.mkdir(exist_ok=True)
        (file := self._folder / "valkey.conf").write_text("\n".join(self._settings) + "\n")
        command = [program("valkey-server"), file, "--dir", self._folder, *mode]
        self._process = spawn(command, self._folder / "valkey.log")
        wait_for(self._answers)

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def kill(self):
        self._process.kill()
        self._process.wait()
        self.client.close()

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "valkey.log").read_text()
        with suppress(redis.RedisError):
            return self.client.ping()


class Sentinels:
    """A master, its replica and three Sentinels, with a password for each kind."""

    PASSWORD, SENTINEL_PASSWORD = "data-secret", "sentinel-secret"

    def __init__(self, folder, tls):
        common = f"masterauth {self.PASSWORD}", "repl-diskless-sync-delay 0"
        self.master = Valkey(folder / "master", *common, password=self.PASSWORD, tls=tls)
        address = f"127.0.0.1 {self.master.port}"
        self.replica = Valkey(
            folder / "replica", *common, f"replicaof {address}", password=self.PASSWORD, tls=tls
        )
        watch = [
            f"sentinel monitor main {address} 2",
            f"sentinel auth-pass main {self.PASSWORD}",
            "sentinel down-after-milliseconds main 2000",
            "sentinel failover-timeout main 5000",
        ]
        self.sentinels = [
            Valkey(folder / f"sentinel-{n}", *watch, password=self.SENTINEL_PASSWORD, tls=tls)
            for n in range(3)
        ]
        hosts = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in self.sentinels)
        self.variables = {
            "AUTOSCALER_REDIS_URL": f"redis{'s' if tls else ''}+sentinel://{hosts}/main/0",
            "AUTOSCALER_REDIS_PASSWORD": self.PASSWORD,
            "AUTOSCALER_REDIS_SENTINEL_PASSWORD": self.SENTINEL_PASSWORD,
        } | (tls_variables(tls) if tls else {})

    def ready(self):
        states = [sentinel.client.sentinel_masters()["main"] for sentinel in self.sentinels]
        return all((s["num-other-sentinels"], s["num-slaves"]) == (2, 1) for s in states)


def certificate(folder):
    folder.mkdir(exist_ok=True)
    _write_certificate(folder, "127.0.0.1")
    return folder / "tls.crt", folder / "tls.key"


def tls_variables(tls):
    cert, key = map(str, tls)
    files = {"CA": cert, "CERT": cert, "KEY": key}
    return {f"AUTOSCALER_REDIS_TLS_{name}_FILE": path for name, path in files.items()}


@contextmanager
def running(server, *mode):
    try:
        server.start(*mode)
        yield server
    finally:
        server.kill()


@contextmanager
def behind_sentinel(folder, tls=None):
    group = Sentinels(folder, tls)
    with ExitStack() as stack:
        stack.enter_context(running(group.master))
        stack.enter_context(running(group.replica))
        wait_for(lambda: group.replica.client.info()["master_link_status"] == "up")
        for sentinel in group.sentinels:
            stack.enter_context(running(sentinel, ["--sentinel"]))
        wait_for(group.ready)
        yield group
