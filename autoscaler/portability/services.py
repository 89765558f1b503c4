"""Finds service containers and port mappings that keep the hooks from creating a job's pod."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from autoscaler.fleet import Fleet
from autoscaler.fleet.overrides import amended_services, overridden
from autoscaler.fleet.tree import Map, as_map, as_seq
from autoscaler.portability.document import Document
from autoscaler.portability.findings import LintFinding, Place, finding
from autoscaler.portability.rules import LintRule

_EXPRESSION = re.compile(r"\$\{\{.*?\}\}")


class Container(NamedTuple):
    """A job's own container, or one of its service containers."""

    place: Place
    service: str | None
    """The hooks' name for the service, taken from its image. None for the job's own, or
    if unknown.
    """
    mappings: list[tuple[Place, str]]
    """Its `ports` entries that map a port of the host."""


def containers(document: Document, job: Map) -> Iterator[Container]:
    services = as_map(job.get("services"))
    for parent, key in [(job, "container"), *((services, name) for name in services)]:
        if not (written := parent.get(key)):
            continue
        image = str(as_map(written).get("image", written))
        name = _EXPRESSION.sub("?", image).rpartition("/")[2].partition(":")[0]
        mappings = [
            (Place(document.file, origin.line), port)
            for port, origin in as_seq(as_map(written), "ports").entries()
            if isinstance(port, str) and ":" in _EXPRESSION.sub("", port)
        ]
        service = name if parent is services and "?" not in name else None
        yield Container(document.place(parent, key), service, mappings)


def service_findings(
    fleet: Fleet, pools: Iterable[str], own: list[Container]
) -> Iterator[LintFinding]:
    for pool in (pool for pool in pools if fleet.pools[pool].has_job_pod):
        level = fleet.pools[pool].pod_security_level
        for container in own:
            for place, mapping in container.mappings:
                yield from _port_findings(pool, level, place, mapping)
            name = container.service
            if name and level == "restricted" and not _is_confined(fleet, pool, name):
                message = f"Pod Security refuses the service '{name}' in the restricted pool {pool}"
                yield finding(LintRule.RESTRICTED_SERVICE, container.place, message, subject=name)


def _port_findings(pool: str, level: str, place: Place, mapping: str) -> Iterator[LintFinding]:
    plain = _EXPRESSION.sub("PORT", mapping)
    if plain.count(":") > 1:
        message = f"the container hooks of pool {pool} cannot read '{mapping}'"
    elif level != "privileged":
        message = f"'{mapping}' becomes a hostPort, so Pod Security refuses the job's pod in {pool}"
    else:
        return
    fix = (
        f"Write '{plain.rpartition(':')[2]}', or drop 'ports': "
        "a job reaches its services on localhost, at their own ports."
    )
    yield finding(LintRule.HOST_PORT, place, message, fix, mapping)


def _is_confined(fleet: Fleet, pool: str, service: str) -> bool:
    """Whether the pool's `job_pod` configures the service, which `validate` has then checked."""
    pods = (terms.job_pod for terms in fleet.terms[pool].values())
    return all(
        any(
            each["name"] == f"${service}"
            for each in amended_services(overridden({}, pod.overrides))
        )
        for pod in pods
        if pod
    )
