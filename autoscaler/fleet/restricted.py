"""Makes pods meet Pod Security's `restricted` level, and finds overrides that violate it."""

from collections.abc import Iterable, Iterator
from typing import Any

from autoscaler.fleet.overrides import Pod, is_built_in, overridden

RUNNER_USER_ID = 1001
"""The runner's UID. GitHub's image gives its user by name, but the kubelet needs a number to verify
that the user is not root."""

_POD = {
    "runAsNonRoot": True,
    "runAsUser": RUNNER_USER_ID,
    "seccompProfile": {"type": "RuntimeDefault"},
}
_CONTAINER = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
_LISTS = ("containers", "initContainers")
_VOLUMES = {
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
}


def restricted(pod: Pod) -> Pod:
    """The pod, with the security contexts that the level asks of it and of our containers."""
    spec: Pod = {"securityContext": _POD}
    for kind in pod["spec"].keys() & _LISTS:
        ours = (each["name"] for each in pod["spec"][kind] if is_built_in(each["name"]))
        spec[kind] = [{"name": name, "securityContext": _CONTAINER} for name in ours]
    return overridden(pod, [{"spec": spec}])


def restricted_violations(container: str, overrides: Iterable[Pod]) -> Iterator[str]:
    """Yield each way in which the overrides violate the level. `container` is the main one."""
    layers = list(overrides)
    amended = overridden({"spec": {"containers": [{"name": container}]}}, layers)["spec"]
    names = {kind: [{"name": each["name"]} for each in amended.get(kind, ())] for kind in _LISTS}
    spec = overridden(restricted({"spec": names}), layers)["spec"]
    yield from (f"it sets {key}" for key in ("hostNetwork", "hostPID", "hostIPC") if spec.get(key))
    for volume in spec.get("volumes", ()):
        for kind in sorted(volume.keys() - _VOLUMES - {"name"}):
            yield f"volume '{volume['name']}' is of the type {kind}"
    for each in (each for kind in _LISTS for each in spec[kind]):
        if lacking := list(_lacking(_mapping(spec.get("securityContext")), each)):
            yield f"container '{each['name']}' needs {', '.join(lacking)}"


def _lacking(of_pod: Pod, container: Pod) -> Iterator[str]:
    own = _mapping(container.get("securityContext"))
    context, capabilities = of_pod | own, _mapping(own.get("capabilities"))
    seccomp = _mapping(context.get("seccompProfile")).get("type")
    met = {
        "allowPrivilegeEscalation: false": own.get("allowPrivilegeEscalation") is False,
        "capabilities: {drop: [ALL]}": "ALL" in _items(capabilities.get("drop")),
        "no added capability but NET_BIND_SERVICE": all(
            added == "NET_BIND_SERVICE" for added in _items(capabilities.get("add"))
        ),
        "privileged: false": not own.get("privileged"),
        "runAsNonRoot: true": context.get("runAsNonRoot") is True,
        "a runAsUser other than 0": 0 not in (own.get("runAsUser"), of_pod.get("runAsUser")),
        "a seccompProfile": seccomp in ("RuntimeDefault", "Localhost"),
        "no hostPort": not any(_mapping(p).get("hostPort") for p in _items(container.get("ports"))),
    }
    return (need for need, is_met in met.items() if not is_met)


def _mapping(value: Any) -> Pod:
    return value if isinstance(value, dict) else {}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
