"""What a real API server's pods and events say of a runner. The tests play the kubelet."""

import secrets
from datetime import UTC, datetime, timedelta

import pytest

from autoscaler.arc.adapter import KubernetesCluster
from autoscaler.arc.objects import CLEANUP_FINALIZER, core_path, runners_path
from autoscaler.model.clusters import ClusterAddress
from autoscaler.model.objects import MANAGED_BY
from autoscaler.service.runtime.tasks import background
from tests.support.control_plane import fresh_namespace, write_kubeconfig
from tests.support.fleets import make_fleet, make_runner
from tests.support.harness import FAST
from tests.support.programs import eventually

RUNNER = "r" * 54
JOB_POD = f"{RUNNER}-workflow"
OWN_LIMIT = "Pod ephemeral local storage usage exceeds the total limit of containers 20Mi."
PRESSURE = "The node was low on resource: ephemeral-storage."


def container(name, **state):
    status = {"name": name, "state": state, "image": "x", "imageID": "", "ready": False}
    return {"containerStatuses": [status | {"restartCount": 0}]}


def killed(name):
    return container(name, terminated={"exitCode": 137, "reason": "OOMKilled"})


class Scene:
    def __init__(self, plane, fleet, adapter):
        self.plane, self.adapter, self.runner = plane, adapter, make_runner(fleet, RUNNER)
        self.namespace = self.runner.namespace

    def pod(self, name, container="runner", labels=None, node="big"):
        spec = {"containers": [{"name": container, "image": "x"}], "restartPolicy": "Never"}
        spec |= {"nodeName": node} if node else {"nodeSelector": {"no": "node"}}
        metadata = {"name": name, "labels": MANAGED_BY | (labels or {})}
        self.plane.call("POST", self.path("pods"), {"metadata": metadata, "spec": spec})

    def job_pod(self):
        self.pod(JOB_POD, "job", {"runner-pod": RUNNER})

    def status(self, name, status):
        self.plane.call("PATCH", self.path(f"pods/{name}/status"), {"status": status})

    def event(self, pod, reason, message="", ago=0, component="kubelet"):
        at = datetime.now(UTC) - timedelta(seconds=ago)
        event = {
            "metadata": {"name": secrets.token_hex(4)},
            "involvedObject": {"kind": "Pod", "name": pod, "namespace": self.namespace},
            "reason": reason,
            "message": message,
            "source": {"component": component},
            "lastTimestamp": at.strftime("%Y-%m-%dT%H:%M:%SZ"),
        }
        self.plane.call("POST", self.path("events"), event)

    def path(self, kind):
        return core_path(self.namespace, kind)

    def seen(self):
        return self.adapter.view().runners[RUNNER]

    def orphans(self):
        return {orphan.name for orphan in self.adapter.view().orphans}


@pytest.fixture
async def scene(plane, tmp_path):
    pools = {"cpu": {"container_mode": "kubernetes-novolume"}}
    fleet = make_fleet({"a": {"namespace": fresh_namespace()}}, pools)
    namespace = fleet.terms["cpu"]["a"].namespace
    kubeconfig = write_kubeconfig(tmp_path / "config", {"a": (plane, plane.install(fleet, "a"))})
    adapter = KubernetesCluster(ClusterAddress("a", "a", frozenset([namespace])), FAST, kubeconfig)
    async with background({"watch": lambda: adapter.watch(lambda: None)}):
        await eventually(lambda: adapter.view().templates)
        await eventually(lambda: "default" in plane.kubectl("get", "sa", "-n", namespace))
        scene = Scene(plane, fleet, adapter)
        await adapter.create(scene.runner, "https://ci.example.com/gateway")
        await eventually(lambda: adapter.view().runners)
        yield scene


DISRUPTED = {"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}


@pytest.mark.parametrize(
    ("pod", "status", "reason"),
    [
        (RUNNER, killed("runner"), "out_of_memory"),
        (JOB_POD, killed("job"), "out_of_memory"),
        (RUNNER, {"phase": "Failed", "reason": "Evicted", "message": PRESSURE}, "evicted"),
        (JOB_POD, {"reason": "Evicted", "message": OWN_LIMIT}, "over_storage_limit"),
        (RUNNER, {"phase": "Succeeded", "conditions": [DISRUPTED]}, "evicted"),
    ],
)
async def test_why_a_pod_was_ended_is_known_after_it_is_gone(scene, pod, status, reason):
    scene.pod(RUNNER)
    scene.job_pod()

    scene.status(pod, status)
    scene.plane.call("DELETE", scene.path(f"pods/{pod}"), gracePeriodSeconds=0)

    termination = await eventually(lambda: scene.adapter.view().terminations.get(RUNNER))
    assert (termination.reason, termination.in_job_pod) == (reason, pod == JOB_POD)


async def test_an_eviction_that_only_an_event_tells_of_is_known(scene):
    scene.pod(RUNNER)

    scene.event(RUNNER, "Evicted", OWN_LIMIT)

    termination = await eventually(lambda: scene.adapter.view().terminations.get(RUNNER))
    assert (termination.reason, termination.message) == ("over_storage_limit", OWN_LIMIT)


@pytest.mark.parametrize(
    ("component", "coming", "given_up"),
    [
        ("cluster-autoscaler", "TriggeredScaleUp", "NotTriggerScaleUp"),
        ("karpenter", "Nominated", "FailedScheduling"),
    ],
)
async def test_a_node_autoscalers_latest_word_says_whether_a_node_is_coming(
    scene, component, coming, given_up
):
    scene.pod(RUNNER, node=None)
    await eventually(lambda: scene.seen().phase == "unschedulable")
    assert not scene.seen().scaling_up

    scene.event(RUNNER, coming, ago=10, component=component)
    await eventually(lambda: scene.seen().scaling_up)

    scene.event(RUNNER, given_up, component=component)
    await eventually(lambda: not scene.seen().scaling_up)


async def test_the_hooks_pods_are_orphans_once_their_runners_pod_has_ended(scene):
    step_job = f"{RUNNER[:49]}-step-1a2b3c4d"
    scene.pod(RUNNER)
    scene.pod("step", "job", {"job-name": step_job})
    scene.job_pod()
    await eventually(lambda: scene.seen().has_job_pod)
    assert scene.orphans() == set()

    scene.status(RUNNER, killed("runner"))
    await eventually(lambda: scene.orphans() == {JOB_POD, "step"})
    assert scene.seen().holds_room

    for name in scene.orphans():
        await scene.adapter.delete_pod(scene.namespace, name)
    await eventually(lambda: not (scene.orphans() or scene.seen().holds_room))


async def test_arc_still_gets_to_clean_up_after_the_hooks_when_finalizers_are_stripped(scene):
    path = f"{runners_path(scene.namespace)}/{RUNNER}"
    both = [CLEANUP_FINALIZER, "ephemeralrunner.actions.github.com/runner-registration-finalizer"]
    scene.plane.call("PATCH", path, {"metadata": {"finalizers": both}})
    await scene.adapter.delete(scene.runner)

    await scene.adapter.strip_finalizers(scene.runner)

    await eventually(lambda: scene.seen().only_cleanup_left)
    assert scene.plane.call("GET", path)["metadata"]["finalizers"] == [CLEANUP_FINALIZER]
