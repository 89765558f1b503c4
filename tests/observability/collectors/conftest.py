"""Fixtures that run real collectors with their backends and a simulated kubelet."""

import time
from contextlib import ExitStack

import pytest

from autoscaler.observability.collectors import (
    Backend,
    CollectorSettings,
    central_collector_config,
    layout,
    node_agent_config,
)
from autoscaler.sandbox.rig import free_port
from tests.support.collector import (
    HOST,
    Certificates,
    Collector,
    OtlpBackend,
    RemoteWritten,
    otelcol,
    serving,
)
from tests.support.fleets import GPU, make_fleet


class Kubelet:
    """`pods` maps (namespace, name) to cores and bytes in use. Each sample has its own time."""

    def __init__(self):
        self.pods, self._born = {}, int(time.time() * 1000)

    def answer(self, path, headers, _):
        if headers["Authorization"] != "Bearer the-agents-token":
            return 401, b""
        lines = {"/metrics/resource": self._usage, "/metrics/cadvisor": self._disks}[path]()
        return 200, "".join(f"{line}\n" for line in lines).encode()

    def _usage(self):
        now = int(time.time() * 1000)
        pods = [(f'{{namespace="{ns}",pod="{pod}"}}', *use) for (ns, pod), use in self.pods.items()]
        for kind, users in {"node": [("", 6, 8e9)], "pod": pods, "container": pods}.items():
            yield f"# TYPE {kind}_cpu_usage_seconds_total counter"
            for age, (labels, cores, _) in enumerate(users):
                seconds = cores * (now - age - self._born) / 1000
                yield f"{kind}_cpu_usage_seconds_total{labels} {seconds} {now - age}"
            yield f"# TYPE {kind}_memory_working_set_bytes gauge"
            for age, (labels, _, size) in enumerate(users):
                yield f"{kind}_memory_working_set_bytes{labels} {size} {now - age}"

    def _disks(self):
        disks = [
            ("/", "/dev/sda1", 100e9, 30e9),
            ("/", "/dev/sdb", 500e9, 500e9),
            ("/", "/dev/sda15", 1e8, 0),
            ("/", "/dev/shm", 64e9, 0),
            ("/", "overlay_0-42", 100e9, 30e9),
            ("/kubepods/pod1", "/dev/sda1", 100e9, 1e9),
        ]
        for column, part in enumerate(("limit", "usage")):
            yield f"# TYPE container_fs_{part}_bytes gauge"
            for group, device, *sizes in disks:
                labels = f'container="",device="{device}",id="{group}",namespace="",pod=""'
                yield f"container_fs_{part}_bytes{{{labels}}} {sizes[column]} {self._born}"


class Site:
    """The central collector for `east` and `West.1`, its backends and an agent, not yet started."""

    region = 'a "b" \\ ${env:LOKI_URL} $$ é'

    def __init__(self, folder, stack):
        self.folder, self.backend, self.kubelet = folder, OtlpBackend(), Kubelet()
        clusters = {"east": {"provider": "aws", "region": self.region}, "West.1": {}}
        self.fleet = make_fleet(clusters, {"cpu": {}, "gpu": {"resources": {"cpu": 8, GPU: 1}}})
        ports = {name: free_port() for name in clusters}
        self.settings = CollectorSettings(HOST, frozenset(Backend), ports)
        senders = ["autoscaler", *(f"cluster-{name}" for name in clusters)]
        self.certificates, self.prometheus = Certificates(folder, senders), RemoteWritten(folder)

        port = stack.enter_context(serving(self.backend.answer))
        env = {each.url_variable: f"http://127.0.0.1:{port}/{each}" for each in Backend}
        env[Backend.PROMETHEUS.url_variable] = self.prometheus.write_url
        env[Backend.OTLP.headers_variable] = '{"Authorization": "Bearer KEY"}'
        config = central_collector_config(self.fleet, self.settings)
        self.central = Collector(folder / "centre", config, self.certificates, "centre", env)
        self.ports = ports | {"autoscaler": self.central.ports[layout.AUTOSCALER_HTTP_PORT]}

        pair = self.certificates.pair("centre")  # which doubles as the cluster's CA
        port = stack.enter_context(serving(self.kubelet.answer, pair))
        env = {layout.NODE_NAME_VARIABLE: "007", layout.KUBELET_ADDRESS_VARIABLE: f"{HOST}:{port}"}
        self.node_agent = self.agent(
            "node", node_agent_config(self.fleet, "east", self.settings), env
        )

    def agent(self, name, config, env):
        return Collector(self.folder / name, config, self.certificates, "cluster-east", env)

    def send(self, signal, payload, to, holding):
        with self.certificates.client(holding) as client:
            return client.post(f"https://{HOST}:{self.ports[to]}/v1/{signal}", json=payload)


@pytest.fixture
def site(tmp_path):
    otelcol()
    with ExitStack() as stack:
        yield Site(tmp_path, stack)


@pytest.fixture
def live(site):
    with site.prometheus.running(), site.central.running():
        yield site
