"""Derives the `allow` and `pod_security` that an imported pool's pods need."""

from collections.abc import Sequence
from typing import Any

from autoscaler.fleet.overrides import DIND_CONTAINER, Pod
from autoscaler.manifests.manifest import without_blanks
from autoscaler.manifests.policy.rules import BASELINE_CAPABILITIES, HOST_NAMESPACES
from autoscaler.manifests.references import mappings_within, references, sorted_names
from autoscaler.migration.importing.documents import at, mappings


def privileges(pods: Sequence[Pod]) -> dict[str, Any]:
    """Return the `allow` and `pod_security` keys that permit these pods."""
    specs = [at(pod, "spec") for pod in pods]
    contexts = [
        at(container, "securityContext")
        for spec in specs
        for container in (*spec.get("containers", ()), *spec.get("initContainers", ()))
        if container["name"] != DIND_CONTAINER
    ]
    lists = (at(each, "capabilities").get("add") for each in contexts)
    added = (name for names in lists for name in (names if isinstance(names, list) else [names]))
    volumes = (volume for spec in specs for volume in mappings(spec.get("volumes")))
    of_the_node = without_blanks(
        {
            "privileged": any(each.get("privileged") for each in contexts) or None,
            "capabilities": [
                name for name in sorted_names(added) if name not in BASELINE_CAPABILITIES
            ],
            "host_paths": sorted_names(at(volume, "hostPath").get("path") for volume in volumes),
            "host_namespaces": any(s.get(key) for s in specs for key in HOST_NAMESPACES) or None,
        }
    )
    unconfined = any(m.get("type") == "Unconfined" for _, m in mappings_within(specs))
    host_port = any(m.get("hostPort") for key, m in mappings_within(specs) if key == "ports")
    named = references(pods)
    objects = {"secrets": named.get("Secret"), "service_accounts": named.get("ServiceAccount")}
    return without_blanks(
        {
            "pod_security": "privileged" if of_the_node or unconfined or host_port else None,
            "allow": of_the_node | without_blanks(objects),
        }
    )
