"""The pod policy as CEL expressions, for Kubernetes 1.30 and later.

`pods.py` has the same rules in Python.
"""

import json
from collections.abc import Iterable

from autoscaler.fleet.overrides import DIND_CONTAINER
from autoscaler.manifests.policy import rules
from autoscaler.manifests.policy.rules import PolicyRule
from autoscaler.manifests.templates import RUNNER_ACCOUNT
from autoscaler.model.objects import GATEWAY_SECRET, POOL_KEY

DRY_RUN_URL = "https://x/y"

_RUNNER_FIELDS = ("githubConfigUrl", "githubConfigSecret", "runnerScaleSetId", "metadata", "spec")
_HOOK_SECRET_SUFFIX = "-secret-[0-9a-f]{8}$"
_HOOK_SECRET_SUFFIX_LENGTH = 16
_HOOK_NAME_STEM = 49  # the hooks keep at least this much of a runner's name in a pod or Job name


def literal(value: str | Iterable[str]) -> str:
    """Quote a value for CEL, whose escapes are the same as JSON's except for surrogate pairs."""
    return json.dumps(value if isinstance(value, str) else list(value), ensure_ascii=False)


def _granted(test: str) -> str:
    return f"variables.grants.exists(g, {test})"


def _all_lists(spec: str) -> str:
    return " + ".join(f"{spec}.?{kind}.orValue([])" for kind in rules.CONTAINER_LISTS)


FROM_A_JOB = (
    "request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':')"
)

# Only a new or changed spec is checked, so that finalizers can be removed from an object that the
# current policy would refuse. Status updates are not matched at all.
SPEC_IS_NEW = "oldObject == null || dyn(object).spec != dyn(oldObject).spec"

VARIABLES = {
    "runner": "request.kind.kind == 'EphemeralRunner'",
    "spec": "variables.runner ? dyn(object).spec.?spec.orValue({}) : dyn(object).spec",
    # In an existing pod, only containers that are added or get another image are checked.
    "whole": "variables.runner || oldObject == null",
    "before": f"variables.whole ? [] : {_all_lists('dyn(oldObject).spec')}",
    "containers": f"({_all_lists('variables.spec')})"
    ".filter(c, !variables.before.exists(b, b.name == c.name && b.image == c.image))",
    "volumes": "variables.whole ? variables.spec.?volumes.orValue([]) : []",
    "hooked": f"!variables.runner && ({FROM_A_JOB}"
    " || object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'Job'))",
    # A job chooses its own pods' labels, so those are not trusted. In an EphemeralRunner, ARC lets
    # the label in `spec` override the one in `metadata`.
    "pool": f"variables.hooked ? '' : dyn(object).spec.?metadata.?labels[?'{POOL_KEY}']"
    f".orValue(dyn(object).metadata.?labels[?'{POOL_KEY}'].orValue(''))",
}

GRANT_APPLIES = (
    "request.namespace in g.namespaces && (!has(g.pools) || (variables.pool != ''"
    " ? variables.pool in g.pools"
    " : g.prefixes.exists(p, object.metadata.name.startsWith(p))))"
)

LATER_VARIABLES = {
    "confined": f"{_granted('has(g.privileged)')} ? [] : variables.containers.filter(c, !("
    f"c.name == '{DIND_CONTAINER}' && {_granted('has(g.dind)')}"
    " && c in variables.spec.?initContainers.orValue([])))",
    # Lists of names, as CEL cannot flatten before Kubernetes 1.34.
    "secrets": " + ".join(
        (
            "[variables.whole ? variables.spec.?imagePullSecrets.orValue([])"
            ".map(s, s.?name.orValue('')) : []]",
            "variables.containers.map(c, c.?envFrom.orValue([])"
            ".map(e, e.?secretRef.?name.orValue('')))",
            # ARC hands a runner its registration in a Secret with the runner's name.
            "variables.containers.map(c, c.?env.orValue([])"
            ".map(e, e.?valueFrom.?secretKeyRef.hasValue(), e.valueFrom.secretKeyRef)"
            ".map(r, variables.runner || variables.hooked || r.key != 'jitToken'"
            " || r.?name.orValue('') != object.metadata.name, r.?name.orValue('')))",
            "variables.volumes.map(v, v.?projected.?sources.orValue([])"
            ".map(s, s.?secret.?name.orValue('')))",
            f"variables.volumes.map(v, {literal(rules.VOLUMES_WITH_SECRET_NAME)}"
            ".map(k, v[?k].?secretName.orValue('')))",
            f"variables.volumes.map(v, {literal(rules.VOLUMES_WITH_SECRET_REF)}"
            ".map(k, v[?k].?secretRef.?name.orValue('')))",
            "[variables.volumes.map(v, v.?csi.?nodePublishSecretRef.?name.orValue(''))]",
            "variables.volumes.map(v, v.?csi.?volumeAttributes.orValue({})"
            f".map(k, k.lowerAscii() == '{rules.CSI_SECRET_ATTRIBUTE}',"
            " v.csi.volumeAttributes[k]))",
        )
    ),
    "account": "variables.spec.?serviceAccountName"
    f".orValue(variables.spec.?serviceAccount.orValue('{rules.DEFAULT_ACCOUNT}'))",
}

_UNLESS = "unless the pool's 'allow' declares it"

POD_RULES = {
    PolicyRule.PRIVILEGED: (
        "variables.confined.all(c, !c.?securityContext.?privileged.orValue(false))",
        f"no container may be privileged {_UNLESS}",
    ),
    PolicyRule.CAPABILITIES: (
        "variables.confined.all(c, c.?securityContext.?capabilities.?add.orValue([]).all(a, "
        f"a in {literal(rules.BASELINE_CAPABILITIES)}"
        f" || {_granted('a in g.?capabilities.orValue([])')}))",
        f"no capability beyond the baseline may be added {_UNLESS}",
    ),
    PolicyRule.HOST_NAMESPACES: (
        f"!variables.whole || {_granted('has(g.host_namespaces)')}"
        f" || {literal(rules.HOST_NAMESPACES)}.all(k, !variables.spec[?k].orValue(false))",
        f"no namespace of the node may be shared {_UNLESS}",
    ),
    PolicyRule.HOST_PATHS: (
        "variables.volumes.all(v, !has(v.gitRepo)) && "
        "variables.volumes.all(v, !has(v.hostPath) || !('..' in v.hostPath.path.split('/')) && "
        + _granted("g.?host_paths.orValue([]).exists(p, (v.hostPath.path + '/').startsWith(p))")
        + ")",
        f"no path of the node may be mounted {_UNLESS}, and never a gitRepo",
    ),
    PolicyRule.SECRETS: (
        "variables.secrets.all(names, names.all(s, s == ''"
        f" || {_granted('s in g.?secrets.orValue([])')}"
        # The hooks put a workflow's registry login and a step's variables in Secrets of their own.
        f" || variables.hooked && s.matches('.{_HOOK_SECRET_SUFFIX}')"
        " && object.metadata.name.startsWith("
        f"s.substring(0, s.size() - {_HOOK_SECRET_SUFFIX_LENGTH}))))",
        f"no Secret may be used {_UNLESS}, and never {GATEWAY_SECRET}",
    ),
    PolicyRule.SERVICE_ACCOUNTS: (
        f"!variables.whole || variables.account == '{RUNNER_ACCOUNT}'"
        f" || !variables.runner && variables.account == '{rules.DEFAULT_ACCOUNT}'"
        f" || {_granted('variables.account in g.?service_accounts.orValue([])')}",
        f"no service account but '{RUNNER_ACCOUNT}' may be used {_UNLESS}",
    ),
    PolicyRule.RESOURCES: (
        "variables.containers.all(c, c in variables.spec.?ephemeralContainers.orValue([])"
        " || ['requests', 'limits'].exists(k, c.?resources[?k].orValue({}).size() > 0))",
        "every container needs resources",
    ),
    PolicyRule.IMAGES: (
        "variables.hooked || variables.containers.map(c, c.?image.orValue(''))"
        f".all(i, i.matches('{rules.PINNED_IMAGE}') && !i.endsWith('{rules.MOVING_TAG}'))",
        "every image needs a digest, or a tag other than 'latest'",
    ),
    PolicyRule.PRIORITY: (
        "!variables.whole || !variables.spec.?priorityClassName.orValue('')"
        f".startsWith('{rules.SYSTEM_CLASSES}')",
        "no pod may have one of the system's priority classes",
    ),
}

NEIGHBOURS_RULE = (
    "request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([]).exists(p, "
    "(request.operation == 'CREATE' ? dyn(object).metadata.name : request.name)"
    f".startsWith(p.size() > {_HOOK_NAME_STEM} ? p.substring(0, {_HOOK_NAME_STEM}) : p))",
    "a job may only create or enter pods that are named after its own runner",
)


def gateway_rule(url: str | None, secrets: Iterable[str]) -> tuple[str, str]:
    """The rule that keeps a runner's token on the gateway.

    Unknown fields are refused, so one that a later ARC adds cannot redirect the token either.
    """
    urls = literal([url] if url else [])
    return (
        "!variables.runner || [dyn(object).spec].all(s,"
        f" (s.githubConfigUrl in {urls} || request.dryRun && s.githubConfigUrl == '{DRY_RUN_URL}')"
        f" && s.githubConfigSecret == '{GATEWAY_SECRET}'"
        f" && s.all(k, k in {literal(_RUNNER_FIELDS)}))"
        # ARC would take such a Secret for the runner's registration, find it corrupt and delete it.
        f" && !(object.metadata.name in {literal(sorted({GATEWAY_SECRET, *secrets}))})",
        f"a runner must use the gateway under hub.url and Secret {GATEWAY_SECRET},"
        " set no proxy, TLS, vault or other field, and not have a Secret's name",
    )
