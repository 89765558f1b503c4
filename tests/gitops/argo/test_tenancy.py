"""Runner namespaces may not be shared with other components."""

import pytest

from autoscaler.errors import UserError
from autoscaler.gitops.hub import hub_parts
from tests.gitops.argo.fleets import Rendered, full_fleet
from tests.support.fleets import make_fleet


def notes(**cluster):
    hub = {"skip": ["dashboards", "alerts"]}
    return Rendered(make_fleet({"east": cluster}, gitops={"hub": hub})).tree.notes


@pytest.mark.parametrize(
    "namespace",
    [
        "kube-system",
        "arc-systems",
        "argocd",
        "autoscaler",
        "autoscaler-system",
        "autoscaler-telemetry",
        "autoscaler-gpu",
        "autoscaler-monitoring",
        "autoscaler-promotion",
    ],
)
def test_runners_are_not_put_in_anothers_namespace(namespace):
    with pytest.raises(UserError, match=f"in {namespace}, .* another clusters.east.namespace"):
        notes(namespace=namespace)


def test_nor_in_one_that_follows_from_a_pools_mode():
    with pytest.raises(UserError, match="ci-runners-dind, the namespace of ARC's controller"):
        Rendered(full_fleet({"east": {"arc": {"namespace": "ci-runners-dind"}}}))


def test_arc_may_stay_beside_its_runners_only_without_the_guards_that_would_stop_it():
    assert notes(namespace="arc-systems", skip=["network_policy", "admission_policy"]) == notes()
    with pytest.raises(UserError, match="ARC's controller"):
        notes(namespace="arc-systems", skip=["arc", "network_policy"])


def test_arc_is_not_put_in_an_add_ons_namespace():
    with pytest.raises(UserError, match=r"another clusters\.east\.arc\.namespace"):
        notes(arc={"namespace": "autoscaler-telemetry"})


def test_the_default_namespace_is_noted():
    [note] = set(notes(namespace="default")) - set(notes())

    assert note.startswith("on east, runners are in the namespace default")


@pytest.mark.parametrize("namespace", ["default", "kube-system"])
def test_the_hub_does_not_restrict_a_namespace_that_is_everyones(namespace):
    fleet = make_fleet(gitops={"hub": {"namespace": namespace, "skip": ["dashboards", "alerts"]}})

    [made] = hub_parts(fleet, {"fleet.yaml": ""})[0].manifests

    assert made["metadata"]["name"] == namespace
    assert "pod-security.kubernetes.io/enforce" not in made["metadata"]["labels"]
