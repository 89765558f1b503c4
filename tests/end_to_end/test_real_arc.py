"""ARC's own, unmodified programs. docs/development/testing.md says how to opt in."""

import json

import pytest

from autoscaler.fleet import load_fleet
from autoscaler.manifests.manifest import manifest
from tests.support import arc
from tests.support.control_plane import fresh_namespace, write_kubeconfig
from tests.support.fleets import fleet_data
from tests.support.processes import Serve
from tests.support.programs import eventually
from tests.support.stand_ins import REGISTRATION_FINALIZER, stand_ins

pytestmark = pytest.mark.heavy

RUNNERS = "/apis/actions.github.com/v1alpha1/namespaces/{}/ephemeralrunners"


@pytest.fixture
def controller_log(plane, tmp_path):
    with arc.controller(plane, tmp_path) as log:
        yield log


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
        scheduling={"idle_timeout": "2s", "unschedulable_timeout": "10s"},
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

    async def work(config, prepare):
        # ARC after 0.14.2 adds this finalizer only in its second pass, which a short job can beat.
        name = github.world.runner_holding(config).name
        await eventually(lambda: REGISTRATION_FINALIZER in finalizers_of(name))
        await github.world.work(config, prepare)

    def finalizers_of(name):
        return cluster.runners.items.get(name, {}).get("metadata", {}).get("finalizers", ())

    async with (
        stand_ins(plane, serve.namespace, work, arc=False) as cluster,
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


async def test_a_runner_over_quota_is_withdrawn_though_arc_reports_nothing(
    controller_log, plane, serve, github
):
    quota = manifest("v1", "ResourceQuota", "none", serve.namespace)
    plane.apply([quota | {"spec": {"hard": {"pods": "0"}}}])
    await eventually(lambda: plane.items(serve.namespace, "resourcequotas")[0]["status"])
    async with (
        stand_ins(plane, serve.namespace, github.world.work, arc=False) as cluster,
        serve.running(),
    ):
        job = github.world.queue_job(["linux.2xlarge"], seconds=1)
        await eventually(lambda: "exceeded quota" in controller_log.read_text())
        (runner,) = plane.items(serve.namespace, "ephemeralrunners")
        await nothing_is_left(plane, serve, github, cluster)
        (verdict,) = (await serve.get(f"jobs/{job.id}/explanation"))["clusters"]

    assert runner["status"].keys() == {"runnerId", "runnerName"}
    assert not cluster.pods.lifetimes
    assert verdict["reason"] == "backing_off"
    assert "ResourceQuota" in verdict["fix"]


async def test_a_busy_runner_whose_pod_is_deleted_is_cleared_away(
    controller_log, plane, serve, github
):
    """ARC may start it again with the spent registration, whatever `status.jobId` says."""
    # If ARC replaces the pod between two passes, only a minute of GitHub's silence shows the loss.
    github.quirks.dead_runner_seconds = 70
    async with (
        stand_ins(plane, serve.namespace, github.world.work, arc=False) as cluster,
        serve.running(),
    ):
        job = github.world.queue_job(["linux.2xlarge"], seconds=3600)
        name = (await eventually(lambda: job.runner)).name
        await eventually(lambda: cluster.runners.items[name]["status"].get("jobId"))
        plane.call("DELETE", f"/api/v1/namespaces/{serve.namespace}/pods/{name}")
        await eventually(lambda: job.conclusion, seconds=90)
        await nothing_is_left(plane, serve, github, cluster)

        async def gone():
            runners = (await serve.get("runners"))["runners"]
            return [r for r in runners if (r["name"], r["state"]) == (name, "gone")]

        (record,) = await eventually(gone)

    assert job.conclusion == "failure"
    assert [registered for _, registered in github.world.registrations].count(name) == 1
    assert record["mishap"]


@pytest.mark.parametrize("ghes", [False, True], ids=["github.com", "GHES"])
async def test_the_listener_works_against_the_simulated_github(plane, github, tmp_path, ghes):
    quirks, world, namespace = github.quirks, github.world, fresh_namespace()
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

    def replicas():
        return plane.items(namespace, "ephemeralrunnersets")[0]["spec"].get("replicas", 0)

    with arc.listener(plane, tmp_path, github, namespace, scale_set, 10) as process:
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
