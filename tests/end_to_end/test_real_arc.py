"""ARC's own, unmodified programs. Opt in by giving their paths, as docs/testing.md shows."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from autoscaler.fleet import load_fleet
from autoscaler.gitops.manifest import manifest
from tests.support.control_plane import ARC_KINDS, fresh_namespace, write_kubeconfig
from tests.support.fleets import fleet_data
from tests.support.processes import Serve
from tests.support.programs import eventually, program, spawn
from tests.support.stand_ins import stand_ins

pytestmark = pytest.mark.heavy

RBAC = "rbac.authorization.k8s.io"
ARC_ACCOUNT = "arc-gha-rs-controller"
RUNNERS = "/apis/actions.github.com/v1alpha1/namespaces/{}/ephemeralrunners"


def arc_program(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


@contextmanager
def running(command, log, env):
    process = spawn(command, log, env={"PATH": os.environ["PATH"], **env})
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print(log.read_text()[-4000:])


def install_what_the_chart_grants(plane):
    """ARC's own kinds, and listing of what it caches. No creating pods, and no Secrets."""
    kinds = [f"{k.lower()}s{part}" for k in ARC_KINDS for part in ("", "/status", "/finalizers")]
    rules = [
        {"apiGroups": ["actions.github.com"], "resources": kinds, "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["pods", "serviceaccounts"], "verbs": ["list", "watch"]},
        {"apiGroups": [RBAC], "resources": ["roles", "rolebindings"], "verbs": ["list", "watch"]},
    ]
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "arc"},
        "subjects": [{"kind": "ServiceAccount", "name": ARC_ACCOUNT, "namespace": "arc-systems"}],
    }
    plane.apply(
        [
            manifest("v1", "ServiceAccount", ARC_ACCOUNT, "arc-systems"),
            manifest(f"{RBAC}/v1", "ClusterRole", "arc") | {"rules": rules},
            manifest(f"{RBAC}/v1", "ClusterRoleBinding", "arc") | binding,
        ]
    )
    return {"token": plane.token_of("arc-systems", ARC_ACCOUNT)}


@pytest.fixture
def controller_log(plane, tmp_path):
    command = [arc_program("AUTOSCALER_TEST_ARC_CONTROLLER"), "--auto-scaling-runner-set-only"]
    command += ["--metrics-addr=0", "--listener-metrics-addr=0", "--port=0", "--log-level=info"]
    user = install_what_the_chart_grants(plane)
    env = {
        "KUBECONFIG": write_kubeconfig(tmp_path / "arc.kubeconfig", {"arc": (plane, user)}),
        "CONTROLLER_MANAGER_POD_NAMESPACE": "arc-systems",
        "CONTROLLER_MANAGER_CONTAINER_IMAGE": "unused",
    }
    with running(command, tmp_path / "arc.log", env):
        yield tmp_path / "arc.log"


@pytest.fixture
def serve(request, plane, github, valkey, tmp_path):
    serve = Serve(
        tmp_path,
        {
            "AUTOSCALER_REDIS_URL": valkey.url,
            "AUTOSCALER_WEBHOOK_SECRET": github.hook.secret,
            "AUTOSCALER_GITHUB_TOKEN": github.tokens.personal.token,
        },
    )
    fleet = fleet_data(
        {"a": {"namespace": fresh_namespace()}},
        {"linux.2xlarge": getattr(request, "param", {})},
        github={"url": github.url},
        hub={"url": serve.url},
        scheduling={"idle_timeout": "2s"},
    )
    serve.fleet.write_text(json.dumps(fleet))
    (serve.namespace,) = load_fleet(serve.fleet).namespaces("a")
    user = plane.install(load_fleet(serve.fleet), "a")
    serve.env["KUBECONFIG"] = write_kubeconfig(tmp_path / "kubeconfig", {"a": (plane, user)})
    github.hook.url = f"{serve.url}/webhook"
    return serve


async def nothing_is_left(plane, serve, github, cluster):
    await eventually(lambda: not (cluster.runners.items or cluster.pods.items), seconds=90)
    assert not github.world.runners
    secrets = [secret["metadata"]["name"] for secret in plane.items(serve.namespace, "secrets")]
    assert secrets == ["autoscaler-gateway"]


@pytest.mark.parametrize(
    ("ghes", "serve"),
    [
        pytest.param(False, {}, id="github.com"),
        pytest.param(True, {}, id="GHES"),
        pytest.param(False, {"container_mode": "dind"}, id="dind"),
        pytest.param(
            False, {"container_mode": "kubernetes-novolume", "reserve": True}, id="job pods"
        ),
    ],
    indirect=["serve"],
)
async def test_the_controller_runs_our_runners_through_the_gateway(
    controller_log, plane, serve, github, ghes
):
    github.quirks.ghes = ghes
    async with (
        stand_ins(plane, serve.namespace, github.world.work, arc=False) as cluster,
        serve.running(),
    ):
        jobs = [github.world.queue_job(["linux.2xlarge"], seconds=2) for _ in range(20)]
        await eventually(lambda: all(job.conclusion for job in jobs))
        await nothing_is_left(plane, serve, github, cluster)
        trail = (await serve.get("audit"))["gateway"]

    assert {job.conclusion for job in jobs} == {"success"}
    assert {job.runner.name for job in jobs} <= cluster.pods.lifetimes.keys()
    registered = {call["runner"] for call in trail if call["call"] == "register"}
    assert registered >= {job.runner.name for job in jobs}
    assert sum(call["call"] == "remove" and call["status"] == 204 for call in trail) >= 20
    assert [call for call in trail if call["status"] >= 400] == []
    assert "forbidden" not in controller_log.read_text()


async def test_the_controller_spares_a_busy_runner_and_removes_an_idle_one(
    controller_log, plane, serve, github
):
    async with (
        stand_ins(plane, serve.namespace, github.world.work, arc=False) as cluster,
        serve.running(),
    ):
        job = github.world.queue_job(["linux.2xlarge"], seconds=8)
        unrouted = github.world.queue_job(["linux.2xlarge"], seconds=1, routable=False)
        await eventually(lambda: job.runner and len(github.world.runners) == 2)
        path = f"{RUNNERS.format(serve.namespace)}/{job.runner.name}"
        await eventually(lambda: plane.call("GET", path)["status"].get("jobId"))
        plane.call("DELETE", path)
        github.world.cancel(unrouted)

        await eventually(lambda: job.conclusion)
        await nothing_is_left(plane, serve, github, cluster)
        trail = (await serve.get("audit"))["gateway"]

    assert job.conclusion == "success"
    assert {call["runner"] for call in trail if call["status"] == 400} == {job.runner.name}


async def test_an_obsolete_runner_is_cleared_away_and_its_pool_rests(
    controller_log, plane, serve, github
):
    async with (
        stand_ins(plane, serve.namespace, github.world.work, arc=False) as cluster,
        serve.running(),
    ):
        cluster.exit_code = 7
        job = github.world.queue_job(["linux.2xlarge"], seconds=1)
        await eventually(lambda: cluster.pods.lifetimes)
        await nothing_is_left(plane, serve, github, cluster)
        (verdict,) = (await serve.get(f"jobs/{job.id}/explanation"))["clusters"]

    assert verdict["reason"] == "backing_off"
    assert "pools.linux.2xlarge.image" in verdict["fix"]
    assert len(cluster.runners.lifetimes) == 1


@pytest.mark.parametrize("ghes", [False, True], ids=["github.com", "GHES"])
async def test_the_listener_works_against_the_simulated_github(plane, github, tmp_path, ghes):
    listener, namespace = arc_program("AUTOSCALER_TEST_ARC_LISTENER"), fresh_namespace()
    quirks, world, app = github.quirks, github.world, github.tokens.app
    quirks.ghes, quirks.byte_order_mark, quirks.sparse_messages = ghes, True, ghes
    quirks.queue_token_seconds = 1
    scale_set = world.create_scale_set("stock", 1, ["stock"])

    spec = {"githubConfigUrl": github.url, "githubConfigSecret": "unused", "runnerScaleSetId": 1}
    kind = "actions.github.com/v1alpha1"
    plane.apply(
        [
            manifest("v1", "Namespace", namespace),
            manifest(kind, "EphemeralRunnerSet", "stock", namespace)
            | {"spec": {"patchID": 0, "ephemeralRunnerSpec": spec}},
            manifest(kind, "EphemeralRunner", "stock-0", namespace) | {"spec": spec},
        ]
    )
    config = {
        "configure_url": github.url,
        "github_app_id": app.app_id,
        "github_app_installation_id": 77,
        "github_app_private_key": app.private_key,
        "ephemeral_runner_set_namespace": namespace,
        "ephemeral_runner_set_name": "stock",
        "runner_scale_set_id": scale_set.id,
        "max_runners": 10,
        "log_level": "info",
        "log_format": "text",
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "token").write_text(plane.http.headers["Authorization"].split()[1])
    # It reads only in-cluster configuration, so it gets a /var/run of its own.
    account = "/var/run/secrets/kubernetes.io/serviceaccount"
    script = f'mount -t tmpfs none /var/run && mkdir -p {account} && cp "$1" {account}/token'
    script += f' && cp "$2" {account}/ca.crt && exec "$3"'
    command = [program("unshare"), "--mount", "--map-root-user", "sh", "-c", script, "sh"]
    env = {
        "LISTENER_CONFIG_PATH": str(tmp_path / "config.json"),
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(plane.port),
    }

    def replicas():
        return plane.items(namespace, "ephemeralrunnersets")[0]["spec"].get("replicas", 0)

    arguments = [tmp_path / "token", plane.ca, Path(listener)]
    with running(command + arguments, tmp_path / "listener.log", env) as process:
        jobs = [world.queue_job(["stock"], seconds=0.1) for _ in range(3)]
        await eventually(lambda: replicas() == 3)
        await eventually(lambda: github.calls["refresh_session", 200])
        for number in range(3):
            await world.work(world.register(scale_set, f"stock-{number}")[1])
        await eventually(lambda: replicas() == 0)
        process.terminate()
        await eventually(lambda: scale_set.session_id is None)

    assert [job.conclusion for job in jobs] == ["success"] * 3
    assert plane.items(namespace, "ephemeralrunners")[0]["status"]["jobId"] == jobs[0].uuid
    assert scale_set.capacities_advertised == {10}
    assert bool(github.calls["acquire", 200]) is ghes
