"""Falls back to stock ARC under real Argo CD, with ARC's real chart and a simulated GitHub.

No pod runs. `test_real_argo.py` runs this file.
"""

import asyncio
import base64
import json
import os
import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from autoscaler.diagnostics.cluster_checks import check_cluster
from autoscaler.gitops.addons import arc
from autoscaler.gitops.folder import Folder
from autoscaler.manifests import cluster_manifests
from autoscaler.manifests.manifest import manifest
from autoscaler.manifests.policy import admission_policies
from autoscaler.migration.stock import stock_arc_files
from tests.gitops.argo.rig import ArgoCD, Repository, arc_chart_repository
from tests.support import helm
from tests.support.arc import controller
from tests.support.control_plane import write_kubeconfig
from tests.support.fleets import make_fleet
from tests.support.programs import eventually

POOLS = {
    "linux.2xlarge": {"labels": ["lf.linux.2xlarge"]},
    "docker": {"container_mode": "dind"},
    "hooks": {"container_mode": "kubernetes"},
}


def everywhere(plane, kinds):
    items = json.loads(plane.kubectl("get", kinds, "--all-namespaces", "--output=json"))["items"]
    return [item for item in items if item["metadata"]["namespace"].startswith(("stock", "arc"))]


def names(items):
    return [item["metadata"]["name"] for item in items]


async def test_there_and_back(plane, planes, github, tmp_path, monkeypatch):
    chart, world = Path(os.environ["AUTOSCALER_TEST_ARC_CHART"]), github.world
    repository, argo = Repository(tmp_path / "git"), ArgoCD(plane, {"a": plane}, planes.token)
    sections = {"github": {"url": github.url}, "gitops": {"repo_url": repository.url}}
    fleet = make_fleet({"a": {"capacity": {"cpu": 100}}}, POOLS, **sections)
    user = plane.install(fleet, "a")
    plane.apply(admission_policies(fleet, "a"))
    ours = world.create_scale_set("linux.2xlarge", 1, ["linux.2xlarge"])
    world.groups["stock-a"] = 2
    release = helm.template(tmp_path, f"{chart}-controller", {}, "arc-systems", "arc")
    plane.apply(each for each in release if each["kind"] != "Deployment")
    # Aside, since this loop is also the simulated GitHub's.
    look = partial(asyncio.to_thread, everywhere, plane)

    with argo.running(tmp_path), controller(plane, tmp_path) as log, ExitStack() as stack:
        # ARC deletes a scale set of another version, and one built from source calls itself "NA".
        built = await eventually(lambda: re.search(r'"version": "(.+?)"', log.read_text()))
        served = f"--destination={tmp_path}/served"
        helm.helm(tmp_path, "package", chart, served, f"--app-version={built[1]}")
        monkeypatch.setattr(arc, "REPOSITORY", stack.enter_context(arc_chart_repository(tmp_path)))
        Folder(repository.folder / "stock-arc", "render").write(stock_arc_files(fleet))
        repository.commit()
        plane.kubectl("apply", "--validate=strict", "-f", repository.folder / "stock-arc/root.yaml")
        await eventually(lambda: argo.applications()["stock-arc"])
        argo.refresh()  # it may have looked before it knew the project, and would wait 3 minutes

        async def all_of(kind):
            return len(items := await look(kind)) == len(POOLS) and items

        token = {"stringData": {"github_token": github.tokens.personal.token}}
        for each in await eventually(partial(all_of, "autoscalingrunnersets"), 100):
            namespace = each["metadata"]["namespace"]
            plane.apply([manifest("v1", "Secret", "stock-arc-github", namespace) | token])
        await eventually(partial(all_of, "autoscalinglisteners"), 60)
        assert {s.labels for s in world.scale_sets.values() if s.group_id == 2} == set(
            map(fleet.labels_of, POOLS)
        )
        await doctor_knows_them_by_their_listeners(plane, fleet, user, world, tmp_path)

        for each in await look("ephemeralrunnersets"):  # as a listener would
            where = "--namespace={namespace} {name}".format(**each["metadata"]).split()
            one = json.dumps({"spec": {"replicas": 1, "patchID": 1}})
            plane.kubectl("patch", "ephemeralrunnerset", *where, "--type=merge", "--patch", one)

        async def each_has_a_runner():
            return sum("-runner-" in name for name in names(await look("pods"))) == len(POOLS)

        await eventually(each_has_a_runner, 60)
        await eventually(lambda: states(argo) == ["Synced"] * (2 + len(POOLS)), 60)

        await deleting_the_root_lets_a_running_job_finish(plane, argo, world)
        left = await look("autoscalingrunnersets,roles,rolebindings,serviceaccounts,secrets")
    stock = [each for each in left if each["metadata"]["namespace"].startswith("stock")]
    assert sorted(names(stock)) == ["default"] * 3 + ["stock-arc-github"] * 3
    assert (list(world.scale_sets.values()), world.runners) == ([ours], {})
    (tmp_path.parent / "finished").touch()


def states(argo):
    return [status.get("sync", {}).get("status") for status in argo.applications().values()]


async def doctor_knows_them_by_their_listeners(plane, fleet, user, world, folder):
    kubeconfig = write_kubeconfig(folder / "doctor", {"a": (plane, user)})
    for group, result in ((1, "ok"), (2, "failed")):
        ids = asyncio.Future()
        ids.set_result({"linux.2xlarge": world.scale_set_named("linux.2xlarge", group).id})
        checks = check_cluster(fleet, "a", cluster_manifests(fleet, "a"), kubeconfig, ids)
        assert [c.result async for c in checks if c.name.startswith("stock")] == [result]


async def deleting_the_root_lets_a_running_job_finish(plane, argo, world):
    scale_set = world.scale_set_named("linux.2xlarge", 2)
    (name,) = (runner.name for runner in world.runners.values() if runner.scale_set is scale_set)
    place = "/api/v1/namespaces/stock-ci-runners"
    configuration = plane.call("GET", f"{place}/secrets/{name}")["data"]["jitToken"]
    work = asyncio.create_task(world.work(base64.b64decode(configuration).decode()))
    world.advertise(scale_set, 1)
    job = world.queue_job(["lf.linux.2xlarge"], 3600)
    await eventually(lambda: job.runner)

    async def only(count):
        for pod in await asyncio.to_thread(everywhere, plane, "pods"):  # as a kubelet would
            if "deletionTimestamp" in (meta := pod["metadata"]):
                assert meta["name"] != name or job.conclusion, "the running job was killed"
                where = meta["name"], f"--namespace={meta['namespace']}"
                plane.kubectl("delete", "pod", *where, "--force", check=False)
        return sum("stock-set" in application for application in argo.applications()) == count

    plane.kubectl("delete", "application", "stock-arc", "--namespace=argocd", "--wait=false")
    await eventually(partial(only, 1), 100)

    world.complete(job, "success")
    work.cancel()
    ended = {"name": "runner", "state": {"terminated": {"exitCode": 0}}, "image": "", "imageID": ""}
    status = {"phase": "Succeeded", "containerStatuses": [ended | {"ready": False}]}
    plane.call("PATCH", f"{place}/pods/{name}/status", {"status": status})
    await eventually(partial(only, 0), 100)
    await eventually(lambda: not argo.applications())
