"""The pods that a runner brings, and what a ResourceQuota makes of them."""

import json
from collections import Counter

from hypothesis import assume
from hypothesis import strategies as st

from autoscaler.arc import objects
from autoscaler.fleet import check_fleet
from autoscaler.fleet.quantities import parse_quantity
from autoscaler.manifests import cluster_manifests
from autoscaler.manifests.templates import Templates
from tests.manifests.policy.rig import hook_pod, pod_of
from tests.support.fleets import GPU, fleet_data, make_runner
from tests.support.programs import wait_for

_SIZE = {"requests": {"cpu": "500m"}, "limits": {"cpu": 1, "memory": "1Gi"}}
WITH_SIDECAR = {"spec": {"containers": [{"name": "s", "image": "s:1", "resources": _SIZE}]}}


@st.composite
def fleets(draw):
    sizes = {"cpu": st.sampled_from(["1500m", 2, 7])}
    extras = {"memory": st.sampled_from(["700M", "8Gi"]), GPU: st.integers(1, 2)}
    pools, offers = {}, {}
    for name in ("p", "q", "r")[: draw(st.integers(1, 3))]:
        mode = draw(st.sampled_from(["none", "dind", "kubernetes", "kubernetes-novolume"]))
        pools[name] = {
            "container_mode": mode,
            "resources": draw(st.fixed_dictionaries(sizes, optional=extras)),
            "reserve": "kubernetes" in mode and draw(st.booleans()),
            "runner_pod": draw(st.sampled_from([{}, WITH_SIDECAR])),
            "service_resources": draw(st.sampled_from([{}, {}, {"cpu": "250m"}])),
        }
        limits = {"max_runners": st.integers(1, 9), "node_pool": st.just("n")}
        offers[name] = draw(st.fixed_dictionaries({}, optional=limits))
    ceilings = {"memory": st.sampled_from(["16Gi", "50Gi"]), GPU: st.integers(2, 9)}
    capacity = st.fixed_dictionaries({"cpu": st.integers(9, 60)}, optional=ceilings)
    nodes = {"n": {"capacity": draw(capacity)}}
    cluster = {"capacity": draw(capacity), "node_pools": nodes, "pools": offers}
    fleet = check_fleet(json.dumps(fleet_data({"a": cluster}, pools)).encode(), "fleet.yaml").fleet
    assume(fleet)
    return fleet


def pods_of(fleet, pool, name, services=21, container_action=True):
    """All that one runner can have at once. The last is the job's, or else the runner's."""
    template = objects.read_template(Templates(fleet, "a", pool).pod_template())
    runner = pod_of(objects.ephemeral_runner(name, template, 1, "https://ci.example.com/gateway"))
    if not fleet.pools[pool].has_job_pod:
        return [runner]
    pods = [runner, *[hook_pod(runner, "-step-1")] * container_action, hook_pod(runner)]
    further = range(1, services)  # the hook's pod has one
    pods[-1]["spec"]["containers"] += [{"name": f"s{n}", "image": "redis"} for n in further]
    if template.placeholder:
        pods.insert(0, objects.placeholder_pod(make_runner(fleet, name, pool=pool), template))
    return pods


def set_quota(plane, namespace, spec):
    """Returns once the API server enforces it."""
    path = f"/api/v1/namespaces/{namespace}/resourcequotas"
    plane.call("POST", path, {"metadata": {"name": "own"}, "spec": spec})
    wait_for(lambda: plane.call("GET", f"{path}/own")["status"].get("used"))


def default_requests(fleet):
    """By namespace."""
    ranges = (m for m in cluster_manifests(fleet, "a") if m["kind"] == "LimitRange")
    return {m["metadata"]["namespace"]: m["spec"]["limits"][0]["defaultRequest"] for m in ranges}


def usage(pod, defaults):
    """As the API server counts a pod. No init container of ours is larger than the rest."""
    total = Counter(pods=1000)
    starters = pod["spec"].get("initContainers", ())
    for container in (*pod["spec"]["containers"], *(c for c in starters if "restartPolicy" in c)):
        given = container.get("resources", {})
        limits = given.get("limits", {})
        requests = defaults | limits | given.get("requests", {})
        total.update({f"requests.{name}": parse_quantity(n) for name, n in requests.items()})
        total.update({f"limits.{name}": parse_quantity(n) for name, n in limits.items()})
    return total
