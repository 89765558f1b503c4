"""The pod policy in Python, for checking pods before they are rendered.

Pods come from free-form overrides, so this code assumes nothing about their shape.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from autoscaler.fleet.overrides import DIND_CONTAINER
from autoscaler.fleet.schema.privileges import Privileges
from autoscaler.manifests.manifest import Manifest
from autoscaler.manifests.policy import rules
from autoscaler.manifests.policy.rules import PolicyRule
from autoscaler.manifests.templates import RUNNER_ACCOUNT
from autoscaler.model.objects import GATEWAY_SECRET


class Breach(NamedTuple):
    """One rule that a pod spec breaks, with the cause and the fix."""

    rule: PolicyRule
    cause: str
    fix: str


def breaches(spec: Manifest, allow: Privileges, *, dind: bool, runner: bool) -> Iterator[Breach]:
    yield from host_breaches(spec, allow, dind=dind)
    yield from hygiene_breaches(spec)
    yield from _secret_breaches(spec, allow)
    if any(_at(spec, "volumes", "gitRepo")):
        cause = "it has a gitRepo volume, for which the node runs Git as root"
        yield Breach(PolicyRule.HOST_PATHS, cause, "Clone into an emptyDir from an init container.")
    if (priority_class := str(spec.get("priorityClassName"))).startswith(rules.SYSTEM_CLASSES):
        cause = f"its priority class '{priority_class}' would evict running jobs"
        yield Breach(PolicyRule.PRIORITY, cause, "Remove that, and use the pool's 'priority'.")
    account = spec.get("serviceAccountName") or spec.get("serviceAccount") or rules.DEFAULT_ACCOUNT
    usual = (RUNNER_ACCOUNT,) if runner else (RUNNER_ACCOUNT, rules.DEFAULT_ACCOUNT)
    if account not in (*usual, *allow.service_accounts):
        yield _undeclared(
            PolicyRule.SERVICE_ACCOUNTS, f"it runs as service account '{account}'", account
        )


def host_breaches(spec: Manifest, allow: Privileges, *, dind: bool = False) -> Iterator[Breach]:
    """Find undeclared access to the node: privileges, capabilities, host namespaces and paths."""
    for kind, container in () if allow.privileged else _containers(spec):
        name = container.get("name")
        if dind and (kind, name) == ("initContainers", DIND_CONTAINER):
            continue
        if any(_at(container, "securityContext", "privileged")):
            yield _undeclared(PolicyRule.PRIVILEGED, f"container '{name}' is privileged")
        for added in _at(container, "securityContext", "capabilities", "add"):
            if added not in (*rules.BASELINE_CAPABILITIES, *allow.capabilities):
                yield _undeclared(
                    PolicyRule.CAPABILITIES, f"container '{name}' adds {added}", added
                )
    for key in rules.HOST_NAMESPACES:
        if spec.get(key) and not allow.host_namespaces:
            yield _undeclared(PolicyRule.HOST_NAMESPACES, f"it sets {key}")
    for path in map(str, _at(spec, "volumes", "hostPath", "path")):
        if ".." in path.split("/") or not f"{path}/".startswith(host_folders(allow)):
            yield _undeclared(PolicyRule.HOST_PATHS, f"it mounts the node's {path}", path)


def hygiene_breaches(spec: Manifest) -> Iterator[Breach]:
    """Find unpinned images and containers without resources, which `allow` cannot permit."""
    for kind, container in _containers(spec):
        name, image = str(container.get("name")), str(container.get("image", ""))
        if name.startswith("$"):  # it amends a container that the workflow defines
            continue
        if not re.search(rules.PINNED_IMAGE, image) or image.endswith(rules.MOVING_TAG):
            cause = f"container '{name}' runs '{image}', which can change unseen"
            yield Breach(PolicyRule.IMAGES, cause, "Pin a version or a digest.")
        sizes = (*_at(container, "resources", "requests"), *_at(container, "resources", "limits"))
        if kind != "ephemeralContainers" and not any(sizes):
            yield Breach(
                PolicyRule.RESOURCES, f"container '{name}' has no resources", "Request some."
            )


def host_folders(allow: Privileges) -> tuple[str, ...]:
    """The allowed host paths, ending in slashes so that /var/cache does not match /var/cache-x."""
    return tuple(f"{path.rstrip('/')}/" for path in allow.host_paths)


def _secret_breaches(spec: Manifest, allow: Privileges) -> Iterator[Breach]:
    for name in _secrets(spec):
        if name == GATEWAY_SECRET:
            cause = f"it uses Secret '{name}', the gateway's token"
            yield Breach(PolicyRule.SECRETS, cause, "Remove that: no pool may have it.")
        elif name not in allow.secrets:
            yield _undeclared(PolicyRule.SECRETS, f"it uses Secret '{name}'", name)


def _secrets(spec: Manifest) -> Iterator[Any]:
    yield from _at(spec, "imagePullSecrets", "name")
    for _, container in _containers(spec):
        yield from _at(container, "env", "valueFrom", "secretKeyRef", "name")
        yield from _at(container, "envFrom", "secretRef", "name")
    for volume in _at(spec, "volumes"):
        yield from _at(volume, "projected", "sources", "secret", "name")
        yield from _at(volume, "csi", "nodePublishSecretRef", "name")
        for kind in rules.VOLUMES_WITH_SECRET_NAME:
            yield from _at(volume, kind, "secretName")
        for kind in rules.VOLUMES_WITH_SECRET_REF:
            yield from _at(volume, kind, "secretRef", "name")
        for attributes in _at(volume, "csi", "volumeAttributes"):
            for key, value in attributes.items() if isinstance(attributes, dict) else ():
                if key.lower() == rules.CSI_SECRET_ATTRIBUTE:
                    yield value


def _undeclared(rule: PolicyRule, cause: str, item: object = None) -> Breach:
    how = f"set the pool's 'allow.{rule}'"
    if item is not None:
        how = f"add '{item}' to the pool's 'allow.{rule}'"
    return Breach(rule, cause, f"Remove that, or {how}.")


def _containers(spec: Manifest) -> Iterator[tuple[str, Manifest]]:
    for kind in rules.CONTAINER_LISTS:
        yield from ((kind, item) for item in _at(spec, kind) if isinstance(item, dict))


def _at(value: Any, *path: str) -> Iterator[Any]:
    """Yield every value at a path of keys, descending into any lists on the way."""
    if isinstance(value, list):
        for item in value:
            yield from _at(item, *path)
    elif not path:
        yield value
    elif isinstance(value, dict) and value.get(path[0]) is not None:
        yield from _at(value[path[0]], *path[1:])
