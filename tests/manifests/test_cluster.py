"""The manifests that are rendered for one cluster."""

import pytest

from autoscaler.manifests import cluster_manifests
from tests.support.control_plane import fresh_namespace
from tests.support.fleets import GPU, make_fleet

AUTOSCALER = "system:serviceaccount:autoscaler-system:autoscaler"
ARC = "system:serviceaccount:arc-systems:arc-gha-rs-controller"
SPOT = {"key": "spot", "operator": "Exists"}


@pytest.fixture(scope="module")
def installed(planes):
    cluster = {
        "namespace": fresh_namespace(),
        "node_selector": {"ci": "on", "zone": "1"},
        "tolerations": [SPOT],
        "pools": {"Linux_GPU.1": {"node_selector": {"zone": "2"}}},
    }
    pool = {
        "resources": {"cpu": "500m", "memory": "16Gi", GPU: 1},
        "image": "registry.example/runner:1",
        "tolerations": [SPOT, {"key": GPU, "value": "true", "effect": "NoSchedule"}],
    }
    fleet = make_fleet({"a": cluster}, {"Linux_GPU.1": pool})
    (plane,) = planes.get(1)
    assert "Warning" not in plane.apply(cluster_manifests(fleet, "a"))
    return plane, cluster["namespace"]


def test_the_template_makes_a_pod_that_its_namespace_admits(installed):
    plane, namespace = installed
    (template,) = plane.items(namespace, "podtemplates")
    pod = template["template"] | {"metadata": {"name": "trial"}}

    spec = plane.call("POST", f"/api/v1/namespaces/{namespace}/pods", pod, dryRun="All")["spec"]

    size = {"cpu": "500m", "memory": "16Gi", GPU: "1"}
    assert spec["containers"][0]["resources"] == {"requests": size, "limits": size}
    assert spec["containers"][0]["image"] == "registry.example/runner:1"
    assert spec["nodeSelector"] == {"kubernetes.io/os": "linux", "ci": "on", "zone": "2"}
    assert [toleration["key"] for toleration in spec["tolerations"]][:2] == ["spot", GPU]
    assert "volumes" not in spec  # so no service account token


@pytest.mark.parametrize(
    ("user", "request_", "allowed"),
    [
        (AUTOSCALER, "create ephemeralrunners", True),
        (AUTOSCALER, "patch secrets/autoscaler-gateway", True),
        (AUTOSCALER, "get secrets/autoscaler-gateway", False),
        (AUTOSCALER, "create secrets", False),
        (AUTOSCALER, "list secrets", False),
        (AUTOSCALER, "create pods", True),  # probes
        (AUTOSCALER, "create pods --namespace=kube-system", False),
        (AUTOSCALER, "create pods --subresource=exec", False),
        (AUTOSCALER, "delete pods", True),  # a job's pod that has outlived its runner
        (AUTOSCALER, "delete pods --namespace=kube-system", False),
        (AUTOSCALER, "watch events", True),
        (AUTOSCALER, "watch events --namespace=kube-system", False),
        (AUTOSCALER, "patch pods", False),
        (AUTOSCALER, "patch resourcequotas", False),
        (AUTOSCALER, "patch podtemplates", False),
        (AUTOSCALER, "list pods --namespace=kube-system", False),
        (ARC, "create pods", True),
        (ARC, "list secrets", False),
        (ARC, "create rolebindings", False),
        (ARC, "create pods --namespace=autoscaler-system", False),
    ],
)
def test_least_privilege(installed, user, request_, allowed):
    plane, namespace = installed

    answer = plane.kubectl(
        "auth", "can-i", f"--as={user}", f"--namespace={namespace}", *request_.split(), check=False
    )

    assert answer.split()[0] == ("yes" if allowed else "no")
