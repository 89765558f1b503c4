"""The product as an operator installs it: `render`, `kubectl apply`, and `serve`."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager

from autoscaler.fleet import load_fleet
from tests.node import upstream
from tests.node.broker import PATIENCE, Broker
from tests.node.cluster import API_ADDRESS, HUB_ADDRESS
from tests.node.images import PAUSE_IMAGE, RUNNER_IMAGE
from tests.support.control_plane import API_SERVICE_ADDRESS, fresh_namespace, write_kubeconfig
from tests.support.fleets import fleet_data
from tests.support.processes import Serve, autoscaler
from tests.support.programs import eventually
from tests.support.stand_ins import stand_ins

CLUSTER, POOL = "lab", "linux"
SMALL = {"cpu": "250m", "memory": "64Mi"}


def with_job_pod(mode="kubernetes-novolume", **settings):
    """A pool's settings. The runner is large enough for the real hooks, which run on Node.js."""
    return {
        "container_mode": mode,
        "runner_resources": {"cpu": "750m", "memory": "256Mi"},
    } | settings


class Installation:
    def __init__(self, cluster, github, valkey, folder):
        self.cluster, self.github, self.folder = cluster, github, folder
        self.broker = Broker(github.world)
        env = {
            "AUTOSCALER_REDIS_URL": valkey.url,
            "AUTOSCALER_WEBHOOK_SECRET": github.hook.secret,
            "AUTOSCALER_GITHUB_APP_ID": github.tokens.app.app_id,
            "AUTOSCALER_GITHUB_APP_PRIVATE_KEY": github.tokens.app.private_key,
        }
        self.serve = Serve(folder, env, host=HUB_ADDRESS)
        github.quirks.dead_runner_seconds = 10
        github.hook.url = f"{self.serve.url}/webhook"

    @asynccontextmanager
    async def running(self, pool=None, cluster=None, **sections):
        """A fleet of one pool on one cluster. The arguments add to their settings."""
        self._write_fleet(pool or {}, cluster or {}, sections)
        self._apply_rendered()
        if self.pool.container_mode == "kubernetes":
            self.cluster.add_work_volumes(4)
        async with AsyncExitStack() as stack:
            arc = not upstream.ARC_CONTROLLER
            watch = stand_ins(self.cluster, self.namespace, None, arc=arc, kubelet=False)
            stack.callback(self._remove_namespace)
            self._watched = await stack.enter_async_context(watch)
            await stack.enter_async_context(self.broker.running())
            await stack.enter_async_context(self.serve.running())
            stack.callback(self._print_diagnostics)
            yield self

    @property
    def pods(self):
        return self._watched.pods.items

    def queue(self, workflow):
        """GitHub queues a job. `workflow` is as in Broker.workflows."""
        job = self.github.world.queue_job([POOL], seconds=0)
        self.broker.workflows[job] = workflow
        return job

    def queue_held(self):
        """GitHub queues a job that runs until its `finish` is called. The test gives the steps."""
        finished = asyncio.get_running_loop().create_future()

        async def wait(runner):
            job.connection = runner
            return await finished

        job = self.queue(wait)
        job.connection, job.finish = None, finished.set_result
        return job

    async def start_job(self):
        """A held job, once a runner has taken it."""
        job = self.queue_held()
        await self.until(lambda: job.connection)
        await self.until(lambda: self._is_marked_busy(job.runner.name))
        # The stand-in takes a job before the kubelet has reported its start. A real one is slower.
        await self.until(lambda: self.pods[job.runner.name]["status"]["phase"] == "Running")
        return job

    def _is_marked_busy(self, name):
        return self._watched.runners.items[name].get("status", {}).get("jobId")

    def events(self, reason):
        """The names of the objects that have had such an event."""
        events = self.cluster.items(self.namespace, "events")
        return {e["involvedObject"]["name"] for e in events if e["reason"] == reason}

    async def until(self, condition):
        return await eventually(condition, PATIENCE)

    async def explain(self, job):
        """What `autoscaler explain --json` prints."""
        command = "explain", job.id, "--json", "--server", self.serve.admin_url
        done = await asyncio.to_thread(autoscaler, *command)
        assert done.returncode == 0, done.stderr
        print(done.stdout)
        return json.loads(done.stdout)

    async def outcome(self, job):
        """The job's explanation, once it has ended and nothing of its runner is left."""
        await self.until(lambda: job.conclusion)
        name = job.runner.name

        async def is_recorded():
            told = await self.serve.get(f"jobs/{job.id}/explanation")
            return told and told["result"] and told["runner"]["state"] == "gone"

        await self.until(lambda: not [each for each in self.leftovers() if name in each])
        await self.until(is_recorded)
        assert not self.github.world.runner_named(name)
        return await self.explain(job)

    def leftovers(self):
        """Each object that a runner can leave, with the runner that the hooks made it for."""
        return [
            f"{kind}/{metadata['name']} {metadata.get('labels', {}).get('runner-pod', '')}"
            for kind in ("ephemeralrunners", "pods", "secrets", "persistentvolumeclaims")
            for metadata in (item["metadata"] for item in self.cluster.items(self.namespace, kind))
            if metadata["name"] != "autoscaler-gateway"
        ]

    async def kubectl(self, *arguments, **options):
        arguments = f"--namespace={self.namespace}", *arguments
        return await asyncio.to_thread(self.cluster.kubectl, *arguments, **options)

    def _write_fleet(self, pool, cluster, sections):
        network = {"api_server": [API_ADDRESS, API_SERVICE_ADDRESS]} | cluster.get("network", {})
        own = {"namespace": fresh_namespace(), "placeholder_image": PAUSE_IMAGE}
        data = fleet_data(
            {CLUSTER: own | {"skip": ["telemetry"]} | cluster | {"network": network}},
            {POOL: {"image": RUNNER_IMAGE, "resources": SMALL} | pool},
            github={"url": self.github.url},
            hub={"url": self.serve.url},
            **sections,
        )
        self.serve.fleet.write_text(json.dumps(data))
        fleet = load_fleet(self.serve.fleet)
        self.pool, (self.namespace,) = fleet.pools[POOL], fleet.namespaces(CLUSTER)

    def _apply_rendered(self):
        done = autoscaler("render", self.serve.fleet, "--out", self.folder / "rendered")
        assert done.returncode == 0, done.stderr
        parts = self.folder / "rendered/clusters" / CLUSTER
        for name in ("arc", "base"):
            self.cluster.kubectl("apply", "--server-side", "-f", parts / name / "manifests.yaml")
        self.cluster.kubectl("apply", "--server-side", "-k", parts / "pools")
        if upstream.ARC_CONTROLLER:
            upstream.install_arc(self.cluster, parts / "arc/values.yaml")
        user = {"token": self.cluster.token_of("autoscaler-system", "autoscaler")}
        contexts = {CLUSTER: (self.cluster, user)}
        self.serve.env["KUBECONFIG"] = write_kubeconfig(self.folder / "kubeconfig", contexts)

    def _print_diagnostics(self):
        """pytest shows them if the test has failed."""
        print(self.cluster.kubectl("get", "events,pods", f"--namespace={self.namespace}"))

    def _remove_namespace(self):
        """With the service stopped, ARC could never finalize a runner that is left."""
        runners = f"/apis/actions.github.com/v1alpha1/namespaces/{self.namespace}/ephemeralrunners"
        self.cluster.call("DELETE", f"/api/v1/namespaces/{self.namespace}")
        self.cluster.call("DELETE", runners)
        for runner in self.cluster.items(self.namespace, "ephemeralrunners"):
            name, patch = runner["metadata"]["name"], '{"metadata": {"finalizers": null}}'
            flags = f"--namespace={self.namespace}", "--type=merge", f"--patch={patch}"
            self.cluster.kubectl("patch", "ephemeralrunner", name, *flags, check=False)
        self.cluster.call(
            "DELETE", f"/api/v1/namespaces/{self.namespace}/pods", gracePeriodSeconds=0
        )
