"""A fleet's life under real Argo CD: a hub and two clusters, each a real control plane.

GitHub, ARC's controller and the kubelets are stand-ins. `test_real_argo.py` runs this file.
"""

import asyncio
import io
import json
import time
from contextlib import AsyncExitStack, redirect_stderr

import pytest
import typer

from autoscaler.cli.render import render
from autoscaler.gitops.addons import arc
from autoscaler.manifests import to_yaml
from autoscaler.manifests.manifest import manifest
from tests.gitops.argo.rig import APPLICATIONS, ArgoCD, Repository, arc_chart_repository
from tests.support.control_plane import ControlPlane, write_kubeconfig
from tests.support.fleets import fleet_data
from tests.support.helm import project
from tests.support.processes import Serve
from tests.support.programs import eventually
from tests.support.stand_ins import stand_ins

SHARED, DIND = "ci-runners", "ci-runners-dind"
LINUX = {"linux": {"resources": {"cpu": 2, "memory": "2048Mi"}}}
DOCKER = {"Docker_2": {"resources": {"cpu": 2, "memory": "4Gi"}, "container_mode": "dind"}}
EAST, WEST = "east", "West_2"
PARTS = "arc", "base", "pools", "telemetry"
HUB_PARTS = "namespaces", "autoscaler-inputs", "autoscaler", "collector", "dashboards", "alerts"


class World:
    def __init__(self, folder, planes, github, valkey):
        self.hub, *others = planes.get(3)
        self.planes = dict(zip((EAST, WEST), others, strict=True))
        self.argo = ArgoCD(self.hub, self.planes, planes.token)
        self.repository, self.github, self.stand_ins = Repository(folder / "git"), github, {}
        app = github.tokens.app
        self.serve = Serve(
            folder,
            {
                "AUTOSCALER_REDIS_URL": valkey.url,
                "AUTOSCALER_WEBHOOK_SECRET": github.hook.secret,
                "AUTOSCALER_GITHUB_APP_ID": app.app_id,
                "AUTOSCALER_GITHUB_APP_PRIVATE_KEY": app.private_key,
            },
        )
        self.serve.fleet = folder / "mounted/fleet.yaml"
        github.hook.url = f"{self.serve.url}/webhook"

    def render(self, pools, clusters=(EAST, WEST)):
        data = fleet_data(
            {name: {"capacity": {"cpu": 64}} for name in clusters},
            pools,
            github={"url": self.github.url},
            hub={"url": self.serve.url},
            scheduling={"strategy": "proportional", "idle_timeout": "1s"},
            gitops={"repo_url": self.repository.url},
        )
        (file := self.repository.folder / "fleet.yaml").write_text(json.dumps(data))
        # In this process, where ARC's chart is the local one.
        with pytest.raises(typer.Exit) as ended, redirect_stderr(io.StringIO()):
            render(file, out=self.repository.folder / "rendered")
        assert ended.value.exit_code == 0

    async def push(self):
        """Commits, waits for Argo CD, and then does what the hub's kubelet would."""
        self.revision, began = self.repository.commit(), time.monotonic()
        self.argo.refresh()
        await self.settled()
        print(f"synced after {time.monotonic() - began:.1f} s")
        self.mount()

    async def settled(self, applications=0):
        deadline = time.monotonic() + 300  # longer than Argo CD takes to poll
        while (left := self.argo.unsettled(self.revision)) or (
            len(self.argo.applications()) < applications
        ):
            assert time.monotonic() < deadline, json.dumps(left, indent=1)
            await asyncio.sleep(0.5)

    def mount(self):
        held = self.hub.call("GET", "/api/v1/namespaces/autoscaler/configmaps/autoscaler-fleet")
        project(self.serve.fleet.parent, held["data"])

    async def run_jobs(self, pool, count):
        """Returns the clusters that ran them."""
        await eventually(lambda: pool in {s.name for s in self.github.world.scale_sets.values()})
        jobs = [self.github.world.queue_job([pool], seconds=0.5) for _ in range(count)]
        await eventually(lambda: all(job.conclusion for job in jobs))
        assert {job.conclusion for job in jobs} == {"success"}
        return {self.cluster_of(job) for job in jobs}

    async def run_jobs_on_both_clusters(self, pool):
        """One of them may be ready before the other."""
        used = set()

        async def both_used():
            used.update(await self.run_jobs(pool, 4))
            return used == {EAST, WEST}

        await eventually(both_used)

    def cluster_of(self, job):
        return next(
            c for (c, _), s in self.stand_ins.items() if job.runner.name in s.pods.lifetimes
        )


def names(plane, namespace, kind):
    return [item["metadata"]["name"] for item in plane.items(namespace, kind)]


def what_jobs_need(plane, *namespaces):
    """By identity, so that an object that was deleted and made again shows."""
    kinds = "namespaces,crd,serviceaccounts,roles,rolebindings,networkpolicies"
    items = json.loads(plane.kubectl("get", kinds, "--all-namespaces", "--output=json"))["items"]
    return {
        (
            item["kind"],
            meta.get("namespace"),
            meta["name"],
            meta["uid"],
            "deletionTimestamp" in meta,
        )
        for item in items
        if (meta := item["metadata"]).get("namespace") in (None, "arc-systems", *namespaces)
    }


@pytest.fixture
def bare_planes(planes, monkeypatch):
    """With neither ARC's CRDs nor its namespace, which the first sync must bring."""
    monkeypatch.setattr(ControlPlane, "install_crds", lambda plane: None)
    for plane in planes.get(3):
        plane.call("DELETE", "/api/v1/namespaces/arc-systems")
        plane.call(
            "PUT", "/api/v1/namespaces/arc-systems/finalize", {"metadata": {"name": "arc-systems"}}
        )
    return planes


async def test_a_fleets_life(bare_planes, github, valkey, tmp_path, monkeypatch):
    world = World(tmp_path, bare_planes, github, valkey)
    async with AsyncExitStack() as stack:
        charts = stack.enter_context(arc_chart_repository(tmp_path))
        monkeypatch.setattr(arc, "REPOSITORY", charts)
        stack.enter_context(world.argo.running(tmp_path))
        await the_root_application_installs_everything(world)

        async with AsyncExitStack() as running:
            await start_the_autoscaler(world, running, tmp_path)
            await world.run_jobs_on_both_clusters("linux")
            await self_heal_undoes_an_edit_and_leaves_the_autoscalers_secret(world)
            await a_commit_adds_a_pool(world)
            await a_pool_is_removed_while_its_runner_is_busy(world)
        await a_project_refuses_what_is_not_its_parts(world)
        await a_cluster_leaves_and_loses_nothing(world)
        await deleting_applications_deletes_nothing_that_jobs_need(world)
    (tmp_path.parent / "finished").touch()


async def the_root_application_installs_everything(world):
    world.render(LINUX)
    world.revision, began = world.repository.commit(), time.monotonic()

    root = world.repository.folder / "rendered/root.yaml"
    world.hub.kubectl("apply", "--validate=strict", "-f", root)
    await world.settled(applications=1 + len(HUB_PARTS) + 2 * len(PARTS))

    print(f"installed after {time.monotonic() - began:.1f} s")
    assert {f"east.{part}" for part in PARTS} < world.argo.applications().keys()
    assert "autoscaler" in world.hub.kubectl("get", "deployments", "--namespace=autoscaler")
    for plane in world.planes.values():
        assert names(plane, SHARED, "podtemplates") == ["linux"]
        assert "arc-gha-rs-controller" in names(plane, "arc-systems", "serviceaccounts")
    world.mount()


async def start_the_autoscaler(world, stack, folder):
    users = {
        name: (plane, {"token": plane.token_of("autoscaler-system", "autoscaler")})
        for name, plane in world.planes.items()
    }
    world.serve.env["KUBECONFIG"] = write_kubeconfig(folder / "kubeconfig", users)
    for name, plane in world.planes.items():
        for namespace in (SHARED, DIND):
            stand = stand_ins(plane, namespace, world.github.world.work)
            world.stand_ins[name, namespace] = await stack.enter_async_context(stand)
    await stack.enter_async_context(world.serve.running())


async def self_heal_undoes_an_edit_and_leaves_the_autoscalers_secret(world):
    plane, path = world.planes[EAST], f"/api/v1/namespaces/{SHARED}"
    token = plane.call("GET", f"{path}/secrets/autoscaler-gateway")
    edit = {"template": {"spec": {"enableServiceLinks": True}}}

    plane.call("PATCH", f"{path}/podtemplates/linux", edit)
    plane.kubectl("delete", "networkpolicy", "runners", f"--namespace={SHARED}")

    def healed():
        template = plane.call("GET", f"{path}/podtemplates/linux")["template"]
        policies = plane.call(
            "GET", f"/apis/networking.k8s.io/v1/namespaces/{SHARED}/networkpolicies"
        )
        return policies["items"] and not template["spec"]["enableServiceLinks"]

    await eventually(healed)
    await world.settled()
    assert plane.call("GET", f"{path}/secrets/autoscaler-gateway") == token


async def a_commit_adds_a_pool(world):
    """One that needs a namespace of its own, with that namespace's RBAC and guards."""
    world.render(LINUX | DOCKER)
    await world.push()

    await world.run_jobs_on_both_clusters("Docker_2")


async def a_pool_is_removed_while_its_runner_is_busy(world):
    """With stock ARC, pruning kills the runner or leaves a finalizer stuck."""
    job = world.github.world.queue_job(["Docker_2"], seconds=3600)
    await eventually(lambda: job.runner and job.runner.connected)
    cluster, runner = world.cluster_of(job), job.runner
    plane, stand = world.planes[cluster], world.stand_ins[cluster, DIND]
    before, pod = what_jobs_need(plane, DIND), stand.pods.items[runner.name]["metadata"]["uid"]

    world.render(LINUX)
    await world.push()

    async def forgotten():
        return [pool["name"] for pool in (await world.serve.get("status"))["pools"]] == ["linux"]

    await eventually(forgotten)
    await world.run_jobs("linux", 2)
    assert [names(each, DIND, "podtemplates") for each in world.planes.values()] == [[], []]
    assert what_jobs_need(plane, DIND) == before
    assert (job.status, runner.died_at) == ("in_progress", None)
    assert stand.pods.items[runner.name]["metadata"]["uid"] == pod
    for watched in (stand.pods, stand.runners):
        assert "deletionTimestamp" not in watched.items[runner.name]["metadata"]

    world.github.world.complete(job, "success")
    await stand._pod_status(runner.name, "Succeeded", {"terminated": {"exitCode": 0}})

    await eventually(lambda: not (stand.runners.items or stand.pods.items))
    assert world.argo.unsettled(world.revision) == {}
    await asyncio.to_thread(plane.kubectl, "delete", "namespace", DIND)  # no finalizer holds it
    assert world.argo.unsettled(world.revision) == {}


async def a_project_refuses_what_is_not_its_parts(world):
    by_hand = [
        manifest("v1", "Namespace", "by-hand"),
        manifest("v1", "Secret", "by-hand", SHARED),
        manifest("v1", "ServiceAccount", "by-hand", "kube-system"),
    ]
    with (world.repository.folder / "rendered/clusters/east/base/manifests.yaml").open("a") as file:
        file.write(to_yaml(by_hand))
    world.repository.commit()
    world.argo.refresh("east.base")

    def refusals():
        operation = world.argo.applications()["east.base"].get("operationState", {})
        results = operation.get("syncResult", {}).get("resources", ())
        return {r["kind"] for r in results if "not permitted" in r.get("message", "")}

    await eventually(lambda: refusals() == {item["kind"] for item in by_hand})
    held = world.planes[EAST].kubectl("get", "namespaces,secrets,serviceaccounts", "-A")
    assert "by-hand" not in held


async def a_cluster_leaves_and_loses_nothing(world):
    west = world.planes[WEST]
    before = what_jobs_need(west, SHARED)

    world.render(LINUX, clusters=[EAST])
    await world.push()

    assert len(world.argo.applications()) == 1 + len(HUB_PARTS) + len(PARTS)
    assert what_jobs_need(west, SHARED) == before
    assert names(west, SHARED, "podtemplates") == ["linux"]
    # The sync that was refused has gone on to the commit that mends it.
    assert world.argo.applications()["east.base"]["operationState"]["retryCount"] > 0


async def deleting_applications_deletes_nothing_that_jobs_need(world):
    east, doomed = world.planes[EAST], set()
    before = what_jobs_need(east, SHARED)

    # As `argocd app delete` does.
    cascade = {"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}
    for name in ("east.base", "east.arc"):
        doomed.add(world.hub.call("PATCH", f"{APPLICATIONS}/{name}", cascade)["metadata"]["uid"])
        world.hub.call("DELETE", f"{APPLICATIONS}/{name}")

    def remaining():
        return {item["metadata"]["uid"] for item in world.hub.call("GET", APPLICATIONS)["items"]}

    await eventually(lambda: not doomed & remaining())
    assert what_jobs_need(east, SHARED) == before
