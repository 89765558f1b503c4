"""A real OpenTelemetry Collector, whose path AUTOSCALER_TEST_OTELCOL gives, on loopback only."""

import gzip
import json
import os
import re
import shutil
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from ruamel.yaml import YAML

from autoscaler.manifests import to_yaml
from autoscaler.observability.collectors import agents, layout, scrapes
from autoscaler.sandbox.rig import free_port
from tests.support.programs import ROOT, program, spawn, wait_for

OTELCOL = "AUTOSCALER_TEST_OTELCOL"
MANUAL = ROOT / "docs/reference/collectors.md"
HOST = "localhost"

_REQUESTS = {
    "metrics": ExportMetricsServiceRequest,
    "logs": ExportLogsServiceRequest,
    "traces": ExportTraceServiceRequest,
}


def otelcol():
    return os.environ.get(OTELCOL) or pytest.skip(f"set {OTELCOL} to a Collector's path")


def lacking(config):
    """The components in `config` that this Collector was built without, as (kind, name)."""
    built = YAML(typ="safe").load(subprocess.check_output([otelcol(), "components"], env={}))
    return [
        (kind, name)
        for kind in ("receivers", "processors", "exporters", "extensions")
        for name in config[kind]
        if name.partition("/")[0] not in {component["name"] for component in built[kind]}
    ]


class Certificates:
    """Made by the manual's own commands."""

    def __init__(self, folder, senders):
        self.folder = folder
        for_centre, for_sender = re.findall(r"```sh\n(openssl .*?)```", MANUAL.read_text(), re.S)
        runs = [(for_centre, {"host": HOST}), *((for_sender, {"name": n}) for n in senders)]
        path = {"PATH": str(Path(program("openssl")).parent)}
        for command, env in runs:
            shell = ["/bin/sh", "-c", command]
            subprocess.run(shell, cwd=folder, env=env | path, check=True, capture_output=True)

    def issue(self, name, signer):
        """As cert-manager would, from a CA."""
        command = [program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes"]
        command += ["-subj", f"/CN={name}", "-addext", "basicConstraints=CA:FALSE"]
        command += ["-CA", f"{signer}.crt", "-CAkey", f"{signer}.key"]
        command += ["-out", f"{name}.crt", "-keyout", f"{name}.key"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def pair(self, name):
        return self.folder / f"{name}.crt", self.folder / f"{name}.key"

    def client(self, name):
        context = ssl.create_default_context(cafile=self.pair("centre")[0])
        if name:
            context.load_cert_chain(*self.pair(name))
        return httpx.Client(verify=context, trust_env=False, timeout=30)


class Collector:
    """It runs `config` as rendered, but with files under `folder`, free ports and short waits."""

    def __init__(self, folder, config, certificates, identity, env):
        self._folder, self._env, self.log = folder, env, folder / "collector.log"
        fixed = ("HEALTH", "OWN_METRICS", "AUTOSCALER_GRPC", "AUTOSCALER_HTTP")
        self.ports = {getattr(layout, f"{name}_PORT"): free_port() for name in fixed}
        text = json.dumps(config)
        for name in ("TLS", "TRUST", "STATE", "POD_LOGS", "SERVICE_ACCOUNT"):
            place = getattr(layout, f"{name}_DIR")
            self.file(place).mkdir(parents=True)
            text = text.replace(f'"{place}', f'"{self.file(place)}')
        for usual, free in self.ports.items():
            text = text.replace(f']:{usual}"', f']:{free}"')
            text = text.replace(f'"port": {usual}', f'"port": {free}')
        text = text.replace(f'interval": "{scrapes.INTERVAL}"', 'interval": "1s"')
        text = text.replace(f'flush_timeout": "{agents.FLUSH_INTERVAL}"', 'flush_timeout": "200ms"')
        (folder / "config.yaml").write_text(to_yaml([json.loads(text)]))

        certificate, key = certificates.pair(identity)
        shutil.copy(certificate, self.file(layout.CERTIFICATE))
        shutil.copy(key, self.file(layout.KEY))
        for trusted in certificates.folder.glob("*.crt"):
            shutil.copy(trusted, self.file(layout.TRUST_DIR))
        account = self.file(layout.SERVICE_ACCOUNT_DIR)
        shutil.copy(certificates.pair("centre")[0], account / "ca.crt")
        (account / "token").write_text("the-agents-token")

    def file(self, path):
        return self._folder / path.lstrip("/")

    def validate(self):
        command = [otelcol(), "validate", "--config", self._folder / "config.yaml"]
        return subprocess.run(command, env=self._env, capture_output=True, text=True)

    @contextmanager
    def running(self):
        command = [otelcol(), "--config", self._folder / "config.yaml"]
        self.process = spawn(command, self.log, env=self._env)
        try:
            health = f"http://127.0.0.1:{self.ports[layout.HEALTH_PORT]}"
            wait_for(lambda: self.process.poll() is not None or _answers(health))
            assert self.process.poll() is None, self.log.read_text()
            yield self
        finally:
            self.process.kill()
            self.process.wait()
            print(self.log.read_text()[-3000:])

    def queued_bytes(self, signal):
        url = f"http://127.0.0.1:{self.ports[layout.OWN_METRICS_PORT]}/metrics"
        line = rf'^otelcol_exporter_queue_size\S*data_type="{signal}"\S* (\S+)'
        return float(re.search(line, httpx.get(url, trust_env=False).text, re.M)[1])


class RemoteWritten:
    """A real Prometheus that is written to, set up as the manual says."""

    def __init__(self, folder):
        self._folder, self._address = folder, f"127.0.0.1:{free_port()}"
        self.write_url = f"http://{self._address}/api/v1/write"

    @contextmanager
    def running(self):
        config = self._folder / "prometheus.yaml"
        config.write_text(re.search(r"```yaml\n(storage:.*?)```", MANUAL.read_text(), re.S)[1])
        command = [program("prometheus"), f"--config.file={config}"]
        command += [f"--web.listen-address={self._address}", "--web.enable-remote-write-receiver"]
        command += [f"--storage.tsdb.path={self._folder / 'tsdb'}"]
        process = spawn(command, self._folder / "prometheus.log")
        try:
            wait_for(lambda: _answers(f"http://{self._address}/-/ready"))
            yield self
        finally:
            process.kill()
            process.wait()

    def query(self, expression):
        """As (labels, value) pairs."""
        url = f"http://{self._address}/api/v1/query"
        answer = httpx.post(url, data={"query": expression}, trust_env=False).json()
        return [(each["metric"], float(each["value"][1])) for each in answer["data"]["result"]]

    def values(self, expression):
        return sorted(value for _, value in self.query(expression))


class OtlpBackend:
    """Stands in for Loki, Tempo and a vendor, each under a path of its name."""

    def __init__(self):
        self.requests, self.down = [], False

    def answer(self, path, headers, body):
        if self.down:
            return 503, b""
        _, backend, _, signal = path.split("/")
        request = _REQUESTS[signal].FromString(gzip.decompress(body))
        self.requests.append((backend, signal, headers, request))
        return 200, b""

    def received(self, backend, signal):
        return [request for *to, _, request in self.requests if to == [backend, signal]]

    def logs(self, backend="loki"):
        """As (text, the resource's attributes, the record's attributes)."""
        return [
            (record.body.string_value, _plain(source.resource), _plain(record))
            for request in self.received(backend, "logs")
            for source in request.resource_logs
            for scope in source.scope_logs
            for record in scope.log_records
        ]


@contextmanager
def serving(answer, pair=None):
    """Yields the port on which `answer(path, headers, body)` gives each status and body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply = answer(self.path, self.headers, body)
            self.send_response(status)
            kind = "text/plain; version=0.0.4" if reply else "application/x-protobuf"
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if pair:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*pair)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def attributes(*pairs):
    """In OTLP's JSON. Pairs, because a key may be sent twice."""
    return [{"key": key, "value": {"stringValue": value}} for key, value in pairs]


def _plain(holder):
    plain = {each.key: each.value.string_value for each in holder.attributes}
    assert len(plain) == len(holder.attributes), f"a key is there twice: {holder}"
    return plain


def _answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
