"""Each qualification check fails on a faulty cluster. The kubelet is simulated."""

from dataclasses import replace

import pytest

from autoscaler.diagnostics.qualification.findings import API_SERVER
from autoscaler.diagnostics.qualification.report import qualification_report
from autoscaler.diagnostics.qualification.run import qualify
from autoscaler.errors import UserError
from autoscaler.kube.api import Api
from autoscaler.manifests import cluster_manifests
from autoscaler.manifests.policy import admission_policies
from autoscaler.model.objects import RESERVED_CLASS
from autoscaler.model.qualification import Item
from tests.support.control_plane import fresh_namespace, install_controller, write_kubeconfig
from tests.support.fleets import GPU, make_fleet
from tests.support.pods import set_quota
from tests.support.programs import eventually
from tests.support.stand_ins import honest_probe, stand_ins

GITHUB = "github.com:443"
ACCOUNT = "--serviceaccount=autoscaler-system:autoscaler"


class Candidate:
    def __init__(self, plane, folder, monkeypatch, **pool):
        self.plane, self.monkeypatch, self.folder = plane, monkeypatch, folder
        self.name, self.arc = fresh_namespace(), fresh_namespace()
        spec = {"namespace": self.name, "arc": {"namespace": self.arc}, "trust": "donated"}
        self.fleet = make_fleet(
            {self.name: spec},
            {"gpu": {"resources": {"cpu": 8, GPU: 2}, **pool}},
            hub={"url": "https://ci.example.com"},
            scheduling={"start_timeout": 10},
        )
        (self.namespace,) = self.fleet.namespaces(self.name)
        plane.kubectl("create", "namespace", self.arc)
        self.user = plane.install(self.fleet, self.name)
        install_controller(plane, self.arc)
        self.found = {"reached": {GITHUB: True}}

    def kubectl(self, words):
        self.plane.kubectl("-n", self.namespace, *words.split())

    def patch_template(self, spec):
        path = f"/api/v1/namespaces/{self.name}/podtemplates/gpu"
        self.plane.call("PATCH", path, {"template": {"spec": spec}})

    def set_quota(self, spec):
        set_quota(self.plane, self.namespace, spec)

    def tell_of_an_old_version(self):
        request = Api.request

        async def older(api, method, path, *more, **named):
            answer = await request(api, method, path, *more, **named)
            return answer | {"minor": "29+"} if path == "/version" else answer

        self.monkeypatch.setattr(Api, "request", older)

    def hand_over(self, user):
        self.user = user

    async def qualify(self):
        kubeconfig = write_kubeconfig(self.folder / "config", {self.name: (self.plane, self.user)})
        expected = cluster_manifests(self.fleet, self.name)
        return await qualify(self.fleet, self.name, ["gpu"], expected, kubeconfig, None, print)


@pytest.fixture
async def candidate(plane, tmp_path, monkeypatch):
    c = Candidate(plane, tmp_path, monkeypatch)
    async with stand_ins(plane, c.name, None) as stand:
        stand.probe = lambda pod: replace(honest_probe(pod), **c.found)
        yield c


async def with_policy(c):
    """The API server takes a moment to enforce one."""
    c.plane.apply(admission_policies(c.fleet, c.name))

    async def passes():
        return not (result := await c.qualify()).failed and result

    return await eventually(passes)


async def test_a_sound_cluster_passes_every_check_and_is_left_as_it_was(candidate):
    assert (await candidate.qualify()).failed == [Item.ADMISSION_POLICY]

    result = await with_policy(candidate)

    assert {c.name for c in result.checks if c.result == "ok"} == set(Item) - {Item.TELEMETRY}
    assert "**Passed.**" in qualification_report(result)
    assert candidate.plane.items(candidate.name, "pods") == []


DESERTS = {
    "an old Kubernetes": (Item.VERSIONS, Candidate.tell_of_an_old_version),
    "an old ARC": (Item.VERSIONS, lambda c: install_controller(c.plane, c.arc, "0.12.1")),
    "ARC has no rights": (
        Item.RBAC_ENOUGH,
        lambda c: c.kubectl("delete rolebinding arc-controller"),
    ),
    "it may edit": (
        Item.RBAC_NO_MORE,
        lambda c: c.kubectl(f"create rolebinding more --clusterrole=cluster-admin {ACCOUNT}"),
    ),
    "no template": (Item.TEMPLATES, lambda c: c.kubectl("delete podtemplate gpu")),
    "no pod security": (
        Item.POD_SECURITY,
        lambda c: c.kubectl(f"label namespace {c.name} pod-security.kubernetes.io/enforce-"),
    ),
    "no node": (Item.START_UP, lambda c: c.patch_template({"nodeSelector": {"no": "node"}})),
    "slow": (Item.START_UP, lambda c: c.found.update(start_seconds=10.5)),
    "open": (Item.NETWORK_POLICY, lambda c: c.found["reached"].update({API_SERVER: True})),
    "no way out": (Item.NETWORK_POLICY, lambda c: c.found["reached"].clear()),
    "few CPUs": (Item.CPUS, lambda c: c.found.update(cpus=4)),
    "a dead GPU": (Item.GPUS, lambda c: c.found.update(gpus=1)),
}


@pytest.mark.parametrize("case", DESERTS)
async def test_one_flaw_fails_its_own_check_and_no_other(candidate, case):
    item, spoil = DESERTS[case]
    spoil(candidate)

    result = await candidate.qualify()

    assert set(result.failed) - {Item.ADMISSION_POLICY} == {item}
    assert all(check.fix for check in result.checks if check.result != "ok")


@pytest.mark.parametrize(
    ("version", "passes"), [("0.15.1", True), ("0.16.0", False), ("0.140.0", False)]
)
async def test_both_supported_minor_versions_of_arc_pass(candidate, version, passes):
    install_controller(candidate.plane, candidate.arc, version)

    assert (Item.VERSIONS not in (await candidate.qualify()).failed) == passes


SIDECAR = {"name": "s", "image": "s:1", "resources": {"requests": {"cpu": "100m"}}}
UNLIMITED_SIDECAR = {"runner_pod": {"spec": {"containers": [SIDECAR]}}}
JOB_PODS = {"container_mode": "kubernetes-novolume", "reserve": True}
OF_RESERVED_PODS = {
    "matchExpressions": [
        {"scopeName": "PriorityClass", "operator": "In", "values": [RESERVED_CLASS]}
    ]
}


@pytest.mark.parametrize(
    ("pool", "quota", "result"),
    [
        ({}, {"hard": {"limits.cpu": "80"}}, "ok"),
        ({}, {"hard": {"limits.memory": "80Gi"}}, "failed"),  # the pool names no memory
        ({}, {"hard": {"pods": "0"}}, "warning"),
        (UNLIMITED_SIDECAR, {"hard": {"requests.cpu": "80"}}, "ok"),
        (UNLIMITED_SIDECAR, {"hard": {"limits.cpu": "80"}, "scopes": ["NotBestEffort"]}, "failed"),
        (JOB_PODS, {"hard": {"requests.cpu": "80", "requests.memory": "80Gi"}}, "ok"),
        (JOB_PODS, {"hard": {"limits.cpu": "80"}}, "failed"),
        (JOB_PODS, {"hard": {"limits.cpu": "80"}, "scopeSelector": OF_RESERVED_PODS}, "failed"),
    ],
)
async def test_a_quota_may_demand_only_what_every_container_has(
    plane, tmp_path, monkeypatch, pool, quota, result
):
    candidate = Candidate(plane, tmp_path, monkeypatch, **pool)
    candidate.set_quota(quota)

    async with stand_ins(plane, candidate.namespace, None):
        checks = (await candidate.qualify()).checks

    assert [check.result for check in checks if check.name == Item.QUOTA] == [result]


async def test_a_sound_cluster_whose_quota_is_full_gets_no_verdict(candidate):
    await with_policy(candidate)
    candidate.set_quota({"hard": {"requests.cpu": "0"}})

    with pytest.raises(UserError, match=r"has no room .*exceeded quota.*cluster drain"):
        await candidate.qualify()


async def test_a_credential_with_no_rights_has_no_identity_either(candidate):
    candidate.kubectl("create serviceaccount nobody")
    candidate.hand_over({"token": candidate.plane.token_of(candidate.name, "nobody")})

    assert {Item.IDENTITY, Item.RBAC_ENOUGH} <= set((await candidate.qualify()).failed)


async def test_what_a_cluster_says_stays_text_in_the_report(candidate):
    candidate.found["problem"] = "| [x](https://evil.example) <img> @all"

    [row] = [r for r in qualification_report(await candidate.qualify()).splitlines() if "evil" in r]

    assert r"\| \[x\](https\://evil.example) \<img\> \@all" in row
