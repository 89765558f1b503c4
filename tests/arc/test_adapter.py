"""The cluster adapter's behaviour that only a real API server can show."""

import os
import sys
from contextlib import asynccontextmanager

import pytest

from autoscaler.arc.adapter import KubernetesCluster
from autoscaler.arc.objects import core_path, runners_path
from autoscaler.arc.pods import read_pod
from autoscaler.health.faults import faults_of
from autoscaler.kube import informer
from autoscaler.kube.api import connect
from autoscaler.kube.informer import Informer
from autoscaler.kube.nodes import read_node
from autoscaler.model.clusters import ClusterAddress, ClusterError
from autoscaler.model.objects import MANAGED_BY
from autoscaler.service.runtime.tasks import background
from tests.support.control_plane import fresh_namespace, write_kubeconfig
from tests.support.fleets import GPU, make_fleet, make_runner
from tests.support.harness import FAST
from tests.support.programs import SHARED, eventually
from tests.support.relay import relay
from tests.support.stand_ins import stand_ins

PLUGIN = """
import json, sys, time
with open(sys.argv[1] + ".runs", "a") as runs:
    runs.write("x")
expires = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 3))
status = {"token": open(sys.argv[1]).read(), "expirationTimestamp": expires}
print(json.dumps({"apiVersion": sys.argv[2], "kind": "ExecCredential", "status": status}))
"""


@pytest.fixture
def namespace():
    return fresh_namespace()


@pytest.fixture
def fleet(namespace):
    return make_fleet({"a": {"namespace": namespace}})


@pytest.fixture
def watching(plane, fleet, namespace, tmp_path):
    user = plane.install(fleet, "a")

    @asynccontextmanager
    async def watching(server=plane, deadline=15, besides=()):
        kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", {"a": (server, user)})
        address = ClusterAddress("a", "a", frozenset([namespace, *besides]))
        adapter = KubernetesCluster(address, FAST, kubeconfig, deadline)
        async with background({"watch": lambda: adapter.watch(lambda: None)}):
            await eventually(lambda: adapter.view().reachable)
            yield adapter

    return watching


async def test_a_runner_can_be_stamped_from_a_template_that_the_cluster_no_longer_has(
    watching, plane, fleet, namespace
):
    def revision():
        return adapter.view().revisions[namespace, "cpu"]

    async with watching() as adapter:
        old = revision()
        runner = plane.items(namespace, "podtemplates")[0]["template"]["spec"]["containers"][0]
        patch = {"template": {"spec": {"containers": [runner | {"image": "rolled-out:2"}]}}}
        plane.call("PATCH", core_path(namespace, "podtemplates/cpu"), patch)
        await eventually(lambda: revision().id != old.id)
        assert (revision().image, revision().shape) == ("rolled-out:2", old.shape)

        await adapter.create(make_runner(fleet, "r"), "https://ci.example.com/gateway", old.body)

    [stamped] = plane.items(namespace, "ephemeralrunners")
    assert (
        stamped["spec"]["spec"]["containers"][0]["image"] == fleet.pools["cpu"].image == old.image
    )


async def test_runners_are_stamped_from_the_template_that_the_cluster_has_now(
    watching, plane, fleet, namespace
):
    async with watching() as adapter:
        rolled_out = {"containers": [{"name": "runner", "image": "rolled-out:2"}]}
        patch = {"template": {"spec": rolled_out | {"restartPolicy": "Always"}}}
        plane.call("PATCH", core_path(namespace, "podtemplates/cpu"), patch)
        names = iter(range(1000))

        async def stamped():
            name = f"r{next(names):03}"
            await adapter.create(make_runner(fleet, name), "https://ci.example.com/gateway")
            spec = plane.items(namespace, "ephemeralrunners")[-1]["spec"]
            return spec if spec["spec"]["containers"][0]["image"] == "rolled-out:2" else None

        spec = await eventually(stamped)

    assert spec["spec"]["restartPolicy"] == "Never"
    assert spec["githubConfigUrl"] == "https://ci.example.com/gateway"


TWICE = [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]


@pytest.mark.parametrize(
    ("container", "words"),
    [
        ({"name": "other"}, "no container named 'runner'"),
        pytest.param(
            {"name": "runner", "env": TWICE},
            "uplicate",
            marks=pytest.mark.skipif(not SHARED.is_dir(), reason="needs ARC's own CRD"),
        ),
    ],
)
async def test_a_template_that_arc_could_not_use_fails_its_dry_run(
    watching, plane, namespace, container, words
):
    async with watching() as adapter:
        patch = {"template": {"spec": {"containers": [container | {"image": "x"}]}}}
        plane.call("PATCH", core_path(namespace, "podtemplates/cpu"), patch)

        assert words in await eventually(lambda: adapter.view().templates[namespace, "cpu"])
        assert plane.items(namespace, "ephemeralrunners") == []


async def test_a_silent_partition_is_noticed(watching, plane):
    async with relay(plane) as link, watching(link, deadline=2) as adapter:
        link.frozen = True
        assert "did not answer" in await eventually(lambda: adapter.view().problem)

        link.frozen = False
        await eventually(lambda: adapter.view().reachable)


async def test_an_expired_watch_lists_again_page_by_page(
    watching, plane, fleet, namespace, monkeypatch
):
    monkeypatch.setattr(informer, "_PAGE", 2)
    async with watching() as adapter, connect("admin", str(plane.kubeconfig)) as api:
        for name in "vwxyz":
            await adapter.create(make_runner(fleet, name), "https://ci.example.com/gateway")
        runners = Informer(api, runners_path(namespace), bool, lambda name: None)
        runners.items["deleted-meanwhile"], runners._version = True, "1"

        async with background({"follow": runners.follow}):
            await eventually(lambda: runners.items.keys() == set("vwxyz"))


async def test_an_exec_plugins_token_is_refreshed(plane, fleet, tmp_path):
    token, version = tmp_path / "token", "client.authentication.k8s.io/v1"
    second = plane.install(fleet, "a")["token"]
    token.write_text(plane.http.headers["Authorization"].split()[1])
    plugin = {"apiVersion": version, "command": sys.executable}
    plugin["args"] = ["-c", PLUGIN, str(token), version]
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", {"a": (plane, {"exec": plugin})})
    calls = 0

    async with connect("a", kubeconfig) as api:

        async def is_autoscaler():
            nonlocal calls
            calls += 1
            path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
            review = await api.request("POST", path, body={"metadata": {}})
            return review["status"]["userInfo"]["username"].endswith(":autoscaler")

        assert not await is_autoscaler()
        token.write_text(second)
        await eventually(is_autoscaler)

    assert len((tmp_path / "token.runs").read_text()) < calls


@pytest.mark.parametrize(
    ("user", "context", "words"),
    [
        ({"token": "hunter2"}, "absent", "no context 'absent'"),
        ({"token": "hunter2", "exec": {"env": "hunter2"}}, "a", "missing key"),
        ({"token": "hunter2", "client-certificate": "absent.crt"}, "a", "absent.crt"),
        ({"token": "hunter2"}, "a", "401"),
    ],
)
async def test_a_bad_kubeconfig_is_explained_without_its_secrets(
    plane, tmp_path, caplog, user, context, words
):
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", {"a": (plane, user)})

    with pytest.raises(ClusterError, match=words) as raised:
        async with connect(context, kubeconfig) as api:
            await api.request("GET", "/version")

    assert "hunter2" not in str(raised.value) + caplog.text


def test_a_pod_shows_why_its_image_does_not_come():
    waiting = {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}
    pod = {"status": {"containerStatuses": [{"name": "x", "state": waiting}]}}

    assert read_pod(pod).detail == "ImagePullBackOff not found"


def test_a_pod_on_a_dead_node_is_lost():
    running = [{"name": "runner", "state": {"running": {}}}]
    conditions = [
        {"type": "Ready", "status": "False"},
        {"type": "ContainersReady", "status": "True"},
    ]

    assert read_pod({"status": {"containerStatuses": running}}).phase == "running"
    assert (
        read_pod({"status": {"containerStatuses": running, "conditions": conditions}}).phase
        == "lost"
    )


async def test_a_namespace_that_is_not_applied_yet_closes_only_itself(watching, plane, namespace):
    later = fresh_namespace()
    async with watching(besides=[later]) as adapter:
        assert adapter.view().closed.keys() == {later}
        assert adapter.view().templates == {(namespace, "cpu"): None}

        plane.install(make_fleet({"a": {"namespace": later}}), "a")
        await eventually(lambda: (later, "cpu") in adapter.view().templates)


async def test_a_plugin_that_hangs_is_killed(plane, tmp_path):
    script = f"echo $$ > {tmp_path}/pid; exec sleep 600"
    plugin = {"apiVersion": "v1", "command": "sh", "args": ["-c", script]}
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", {"a": (plane, {"exec": plugin})})

    with pytest.raises(ClusterError, match="did not finish"):
        async with connect("a", kubeconfig, deadline=1):
            pass

    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


async def test_a_runner_keeps_off_an_avoided_node_and_a_probe_goes_there(plane, tmp_path):
    """With the real scheduler, on nodes whose label is not their name."""
    namespace = fresh_namespace()
    fleet = make_fleet({"a": {"namespace": namespace, "node_selector": {"rack": namespace}}})
    good, bad = f"good-{namespace}", f"bad-{namespace}"
    for name, cpus in ((good, "40"), (bad, "4000")):  # the emptier one would be preferred
        labels = {"rack": namespace, "kubernetes.io/hostname": f"host-{name}"}
        plane.add_node(name, {"cpu": cpus, "memory": "1Ti"}, **labels)
    kubeconfig = write_kubeconfig(tmp_path / "config", {"a": (plane, plane.install(fleet, "a"))})
    adapter = KubernetesCluster(ClusterAddress("a", "a", frozenset([namespace])), FAST, kubeconfig)
    try:
        async with (
            background({"watch": lambda: adapter.watch(lambda: None)}),
            stand_ins(plane, namespace, None, arc=False),
        ):
            await eventually(lambda: bad in adapter.view().nodes)
            assert (await adapter.probe(namespace, "cpu", good, 60)).node == good
            await adapter.create(make_runner(fleet, "r"), "https://ci.example.com", avoid=[bad])
            [spec] = (runner["spec"] for runner in plane.items(namespace, "ephemeralrunners"))
            pod = {"metadata": spec["metadata"] | {"name": "r"}, "spec": spec["spec"]}
            plane.call("POST", core_path(namespace, "pods"), pod)

            assert (
                await eventually(lambda: (r := adapter.view().runners.get("r")) and r.node) == good
            )
    finally:
        plane.kubectl("delete", "node", good, bad)


async def test_the_owners_quotas_are_seen_and_ours_is_not(watching, plane, namespace):
    def quota(name, hard, labels=None, **spec):
        body = {"metadata": {"name": name, "labels": labels}, "spec": {"hard": hard, **spec}}
        plane.call("POST", core_path(namespace, "resourcequotas"), body)

    async with watching() as adapter:
        quota("ours", {"cpu": "1"}, MANAGED_BY)
        quota("scoped", {"cpu": "2"}, scopes=["Terminating"])
        quota("wide", {"requests.cpu": "64", "count/pods": "9"})
        quota("narrow", {"limits.cpu": "32", "secrets": "5"})

        lowest = {"cpu": 32_000, "limits.cpu": 32_000, "pods": 9000}
        await eventually(lambda: adapter.view().quotas == {namespace: lowest})


def test_a_node_shows_its_faults_and_no_heartbeat():
    def node(beat):
        kinds = {"Ready": "True", "KernelReady": "True", "AcceleratedHardwareReady": "False"}
        conditions = [{"type": t, "status": s, "lastHeartbeatTime": beat} for t, s in kinds.items()]
        status = {"conditions": conditions, "capacity": {GPU: "8"}, "allocatable": {GPU: "7"}}
        return read_node({"metadata": {"name": "n"}, "status": status})

    assert node("2026-01-01T00:00:00Z") == node("2026-01-01T00:05:00Z")
    assert [fault.what for fault in faults_of(node(""), (), 0)] == [
        "1 of 8 nvidia.com/gpu are unusable",
        "AcceleratedHardwareNotReady",
    ]
