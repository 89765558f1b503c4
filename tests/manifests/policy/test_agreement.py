"""The Python policy and a real API server agree on the same table of pods."""

import pytest

from autoscaler.fleet.overrides import overridden
from autoscaler.manifests.policy.pods import breaches
from tests.manifests.policy.rig import Site, pod_of

ODD_PATH = '/mnt/it\'s "odd" \\ é'
OPEN = {"pod_security": "privileged"}  # one namespace for all, where Pod Security hides nothing
POOLS = {
    "plain": OPEN,
    "root": OPEN | {"allow": {"privileged": True}},
    "tracer": OPEN | {"allow": {"capabilities": "SYS_PTRACE"}},
    "host.Net": OPEN | {"allow": {"host_namespaces": True}},
    "cache": OPEN | {"allow": {"host_paths": ["/var/cache/", ODD_PATH]}},
    "disk": OPEN | {"allow": {"host_paths": "/"}},
    "keys": OPEN | {"allow": {"secrets": ["key", "autoscaler-gateway"]}},
    "cloud": OPEN | {"allow": {"service_accounts": "uploader"}},
    "docker": {"container_mode": "dind"},
}
SIZE = {"requests": {"cpu": "1"}}
PRIVILEGED = {"securityContext": {"privileged": True}}
DIGEST = "@sha256:" + "a" * 64


def extra(kind="containers", **fields):
    return {kind: [{"name": "extra", "image": "tool:1", "resources": SIZE} | fields]}


def adding(capability):
    return extra(securityContext={"capabilities": {"add": [capability]}})


def volume(**source):
    return {"volumes": [{"name": "v", **source}]}


def uses_of(name):
    ref, disk = {"name": name}, {"targetPortal": "10.0.0.1", "iqn": "iqn.2001-04.a.b:c", "lun": 0}
    variable = {"name": "A", "valueFrom": {"secretKeyRef": ref | {"key": "jitToken"}}}
    return {
        "volume": volume(secret={"secretName": name}),
        "projected": volume(projected={"sources": [{"configMap": ref}, {"secret": ref}]}),
        "env": extra(env=[{"name": "B", "value": "b"}, variable]),
        "init-env": extra("initContainers", env=[variable]),
        "envFrom": extra(envFrom=[{"configMapRef": ref}, {"secretRef": ref}]),
        "pull": {"imagePullSecrets": [ref]},
        "csi": volume(csi={"driver": "d", "nodePublishSecretRef": ref}),
        "csi-attribute": volume(csi={"driver": "d", "volumeAttributes": {"secretName": name}}),
        "azureFile": volume(azureFile={"secretName": name, "shareName": "s"}),
        "flexVolume": volume(flexVolume={"driver": "d", "secretRef": ref}),
        "iscsi": volume(iscsi=disk | {"secretRef": ref}),
    }


TABLE = {
    **{f"{pool}-as-rendered": (pool, {}, None) for pool in POOLS},
    "privileged": ("plain", extra(**PRIVILEGED), "privileged"),
    "privileged-init": ("plain", extra("initContainers", **PRIVILEGED), "privileged"),
    "privileged-false": ("plain", extra(securityContext={"privileged": False}), None),
    "privileged-declared": ("root", extra(**PRIVILEGED), None),
    "privileged-by-another-allowance": ("disk", extra(**PRIVILEGED), "privileged"),
    "dind-by-name": ("plain", extra("initContainers", name="dind", **PRIVILEGED), "privileged"),
    "beside-dind": ("docker", extra("initContainers", **PRIVILEGED), "privileged"),
    "dind-with-a-mount": ("docker", volume(hostPath={"path": "/var/run"}), "host_paths"),
    "capability": ("plain", adding("SYS_PTRACE"), "capabilities"),
    "capability-baseline": ("plain", adding("CHOWN"), None),
    "capability-declared": ("tracer", adding("SYS_PTRACE"), None),
    "capability-other": ("tracer", adding("ALL"), "capabilities"),
    "capability-of-the-privileged": ("root", adding("SYS_ADMIN"), None),
    **{k: ("root", {k: True}, "host_namespaces") for k in ("hostNetwork", "hostPID", "hostIPC")},
    "host-namespace-false": ("plain", {"hostPID": False}, None),
    "host-namespace-declared": ("host.Net", {"hostNetwork": True}, None),
    "path": ("plain", volume(hostPath={"path": "/var/cache"}), "host_paths"),
    "path-declared": ("cache", volume(hostPath={"path": "/var/cache"}), None),
    "path-below": ("cache", volume(hostPath={"path": "/var/cache/pip"}), None),
    "path-above": ("cache", volume(hostPath={"path": "/var"}), "host_paths"),
    "path-alike": ("cache", volume(hostPath={"path": "/var/cache2"}), "host_paths"),
    "path-odd": ("cache", volume(hostPath={"path": ODD_PATH}), None),
    "path-any": ("disk", volume(hostPath={"path": "/etc"}), None),
    "git-on-the-node": ("disk", volume(gitRepo={"repository": "/var/lib/x"}), "host_paths"),
    "system-priority": ("root", {"priorityClassName": "system-node-critical"}, "priority"),
    "account": ("plain", {"serviceAccountName": "uploader"}, "service_accounts"),
    "account-declared": ("cloud", {"serviceAccountName": "uploader"}, None),
    "no-resources": ("root", extra(resources=None), "resources"),
    "empty-resources": ("plain", extra("initContainers", resources={"requests": {}}), "resources"),
    "only-limits": ("plain", extra(resources={"limits": {"cpu": "1"}}), None),
    "latest": ("root", extra(image="tool:latest"), "images"),
    "untagged": ("plain", extra("initContainers", image="tool"), "images"),
    "port-is-no-tag": ("plain", extra(image="registry.example:5000/tool"), "images"),
    "port-and-tag": ("plain", extra(image="registry.example:5000/tool:latest-1"), None),
    "digest": ("plain", extra(image=f"tool{DIGEST}"), None),
    "latest-with-digest": ("plain", extra(image=f"tool:latest{DIGEST}"), None),
    "config-map": ("plain", volume(configMap={"name": "key"}), None),
    **{f"secret-{k}": ("plain", use, "secrets") for k, use in uses_of("key").items()},
    **{f"declared-{k}": ("keys", use, None) for k, use in uses_of("key").items()},
    **{f"token-{k}": ("keys", use, "secrets") for k, use in uses_of("autoscaler-gateway").items()},
}


@pytest.fixture(scope="module")
def site(planes):
    site = Site(planes.get(1)[0], POOLS)
    accounts = site.path("cloud", "ServiceAccount")
    site.plane.call("POST", accounts, {"metadata": {"name": "uploader"}})
    return site


def verdicts(site, pool, change):
    runner, spec = site.runner(pool), site.fleet.pools[pool]
    runner["spec"] = overridden(runner["spec"], [{"spec": change}])
    dind = spec.container_mode == "dind"
    found = breaches(runner["spec"]["spec"], spec.allow, dind=dind, runner=True)
    return runner, [breach.rule for breach in found]


@pytest.mark.parametrize(("pool", "change", "rule"), TABLE.values(), ids=TABLE)
def test_both_enforcers_agree(site, pool, change, rule):
    runner, in_python = verdicts(site, pool, change)

    assert in_python == ([rule] if rule else [])
    assert site.create(pool, runner) == rule
    assert site.create(pool, pod_of(runner)) == rule


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (volume(hostPath={"path": "/var/cache/../../etc"}), "host_paths"),
        ({"serviceAccountName": None}, "service_accounts"),
        ({"serviceAccountName": None, "serviceAccount": "uploader"}, "service_accounts"),
    ],
)
def test_they_agree_on_what_only_a_runner_can_say(site, change, rule):
    runner, in_python = verdicts(site, "cache", change)

    assert (in_python, site.create("cache", runner)) == ([rule], rule)
