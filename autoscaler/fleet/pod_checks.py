"""Checks an offer's pods for errors that would keep a cluster from creating them."""

from collections.abc import Iterator

from autoscaler.fleet.overrides import (
    JOB_CONTAINER,
    RUNNER_CONTAINER,
    added_containers,
    amended_services,
    overridden,
    requests_of,
)
from autoscaler.fleet.problems import KeyPath, KeyProblem
from autoscaler.fleet.restricted import restricted_violations
from autoscaler.fleet.schema import Pool
from autoscaler.fleet.schema.terms import PodTerms, Terms


def pod_errors(cluster: str, name: str, pool: Pool, terms: Terms) -> Iterator[KeyProblem]:
    path = ("pools", name)
    layers = ("clusters", cluster), path, ("clusters", cluster, "pools", name)
    pods = (
        ("runner_pod", RUNNER_CONTAINER, terms.runner_pod),
        ("job_pod", JOB_CONTAINER, terms.job_pod),
    )
    for key, container, pod in pods:
        if pod is None:
            continue
        yield from _sidecar_errors(key, pod, layers)
        if pool.pod_security == "restricted":
            for cause in restricted_violations(container, pod.overrides):
                fix = f"Change that in '{key}', or remove pod_security."
                yield KeyProblem(
                    (*path, "pod_security"), f"restricted refuses the pod: {cause}", fix
                )
        if pool.service_limits:
            yield from _unlimited(pod, pool, (*path, "service_resources"))


def _sidecar_errors(key: str, pod: PodTerms, layers: tuple[KeyPath, ...]) -> Iterator[KeyProblem]:
    for container, _ in added_containers(overridden({}, pod.overrides)):
        if not (container.get("image") and requests_of(container)):
            path = next(
                path
                for path, override in zip(layers, pod.overrides, strict=True)
                for added, _ in added_containers(overridden({}, [override]))
                if added["name"] == container["name"]
            )
            message = f"container '{container['name']}' needs an image and resources"
            fix = "Add both. Our own containers are called runner, dind and $job."
            yield KeyProblem((*path, key), message, fix)


def _unlimited(pod: PodTerms, pool: Pool, path: KeyPath) -> Iterator[KeyProblem]:
    """Find containers that `service_resources` would limit by accident.

    A namespace gives its default limits to every container that lacks one, not just to services.
    """
    wanted = pool.service_limits.keys()
    if lacking := " and ".join(sorted(wanted - pod.own_limits.keys())):
        message = f"it would also limit the {lacking} of the job or its runner"
        yield KeyProblem(path, message, f"Give both 'resources' and 'runner_resources' {lacking}.")
    merged = overridden({}, pod.overrides)
    sized = (each for each in amended_services(merged) if each.get("resources"))
    for container in (*(each for each, _ in added_containers(merged)), *sized):
        limits = (container.get("resources") or {}).get("limits") or {}
        if lacking := " and ".join(sorted(wanted - set(limits))):
            message = f"it would also limit the {lacking} of container '{container['name']}'"
            yield KeyProblem(path, message, f"Give that container its own limits for {lacking}.")
