"""Flattens RBAC rules into single permissions, to compare what is granted with what is intended."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from autoscaler.model.objects import SYSTEM_NAMESPACE

Account = tuple[str, str]
"""A service account's namespace and name."""

AUTOSCALER: Account = SYSTEM_NAMESPACE, "autoscaler"


class Right(NamedTuple):
    """Permission to use one verb on one kind of resource."""

    namespace: str
    """The namespace, or empty for the whole cluster."""
    verb: str
    resource: str
    group: str = ""
    name: str = ""
    """The object's name, or empty for any object."""

    def covers(self, other: "Right") -> bool:
        return (
            self.namespace in ("", other.namespace)
            and self.name in ("", other.name)
            and self.verb in ("*", other.verb)
            and self.resource in ("*", other.resource)
            and self.group in ("*", other.group)
        )

    def __str__(self) -> str:
        what = " ".join(filter(None, (self.verb, self.resource, self.name)))
        return f"{what} {f'in {self.namespace}' if self.namespace else 'across the cluster'}"


def rights_in(rules: Iterable[Mapping[str, Any]], namespace: str) -> Iterator[Right]:
    for rule in rules:
        parts = (rule.get(key) or () for key in ("verbs", "resources", "apiGroups"))
        for verb, resource, group, name in product(*parts, rule.get("resourceNames") or [""]):
            yield Right(namespace, str(verb), str(resource), str(group), str(name))


def granted(manifests: Sequence[Mapping[str, Any]]) -> dict[Account, list[Right]]:
    """The permissions that these RBAC objects give each service account."""
    rules = {
        (item["kind"], item["metadata"].get("namespace", ""), item["metadata"]["name"]): item[
            "rules"
        ]
        for item in manifests
        if "rules" in item
    }
    rights: dict[Account, list[Right]] = {}
    for binding in (item for item in manifests if "roleRef" in item):
        namespace, role = binding["metadata"].get("namespace", ""), binding["roleRef"]
        own = rules[role["kind"], namespace if role["kind"] == "Role" else "", role["name"]]
        for subject in binding["subjects"]:
            if subject["kind"] == "ServiceAccount":
                account = subject["namespace"], subject["name"]
                rights.setdefault(account, []).extend(rights_in(own, namespace))
    return rights
