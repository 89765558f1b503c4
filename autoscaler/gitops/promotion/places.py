"""Finds the Kustomize field paths at which a PodTemplate names the runner's image."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from autoscaler.fleet import Fleet
from autoscaler.fleet.overrides import overridden
from autoscaler.manifests.container_modes import runner_spec

_MARK = "the runner's image"


class Places(NamedTuple):
    """The field paths of a pool's runner image, on the clusters of one stage."""

    everywhere: list[str]
    """The paths that every cluster has. Kustomize fails on a path that does not exist."""
    partly_overridden: list[str]
    """The paths that an override replaces on only some of the clusters."""


def image_places(fleet: Fleet, pool: str, clusters: Iterable[str]) -> Places:
    """Find the paths by rendering a marker as the image, so that an image that the operator wrote
    in an override is left alone."""
    marked = {"spec": runner_spec(fleet.pools[pool].model_copy(update={"image": _MARK}))}
    overrides = (fleet.terms[pool][cluster].runner_pod.overrides for cluster in clusters)
    distinct = {repr(layers): layers for layers in overrides}.values()
    found = [set(_marks(overridden(marked, layers), "template")) for layers in distinct]
    everywhere = set.intersection(*found)
    return Places(sorted(everywhere), sorted(set.union(*found) - everywhere))


def _marks(value: Any, path: str) -> Iterator[str]:
    if value == _MARK:
        yield path
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _marks(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, dict) and "name" in item:
                # Kustomize reads the name as a regular expression, so unanchored `runner` would
                # match `runner-cache`.
                yield from _marks(item, f"{path}.[name=^{item['name']}$]")
