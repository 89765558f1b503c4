"""Finds the Secrets, ConfigMaps and other objects that pods refer to and that must already
exist."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from autoscaler.fleet.overrides import Pod
from autoscaler.fleet.schema.terms import Terms
from autoscaler.manifests.manifest import without_blanks
from autoscaler.manifests.policy.rules import DEFAULT_ACCOUNT

_REFERENCES: dict[str, dict[str, tuple[str, ...]]] = {
    "Secret": {
        "secret": ("secretName", "name"),
        "azureFile": ("secretName",),
        **dict.fromkeys(
            ("secretRef", "secretKeyRef", "nodePublishSecretRef", "imagePullSecrets"), ("name",)
        ),
    },
    "ConfigMap": dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), ("name",)),
    "PersistentVolumeClaim": {"persistentVolumeClaim": ("claimName",)},
    "ServiceAccount": {"spec": ("serviceAccountName",)},
}
"""For each kind, the keys under which a pod names one."""


def references(pods: Sequence[Pod]) -> dict[str, list[str]]:
    found = {
        kind: sorted_names(
            mapping.get(field)
            for key, mapping in mappings_within(pods)
            for field in places.get(key, ())
            if (kind, mapping.get(field)) != ("ServiceAccount", DEFAULT_ACCOUNT)
        )
        for kind, places in _REFERENCES.items()
    }
    return without_blanks(found)


def references_of(offers: Iterable[Terms]) -> dict[str, list[str]]:
    pods = (pod for terms in offers for pod in (terms.runner_pod, terms.job_pod) if pod)
    return references([override for pod in pods for override in pod.overrides])


def mappings_within(value: Any, key: str = "") -> Iterator[tuple[str, Pod]]:
    """Yield every nested mapping, with the key that it or its list is under."""
    if isinstance(value, dict):
        yield key, value
        for name, item in value.items():
            yield from mappings_within(item, name)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from mappings_within(item, key)


def sorted_names(names: Iterable[object]) -> list[str]:
    return sorted({str(name) for name in names if name})
