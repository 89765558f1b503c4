"""Where a PodTemplate names the runner's image, as Kustomize's field paths."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from autoscaler.fleet import Fleet
from autoscaler.fleet.overrides import overridden
from autoscaler.manifests.container_modes import runner_spec

_MARK = "the runner's image"


class Places(NamedTuple):
    everywhere: list[str]
    """Those that every one of the clusters has. Kustomize fails on a path that is not there."""
    disputed: list[str]
    """Those that an override takes over on only some of them."""


def image_places(fleet: Fleet, pool: str, clusters: Iterable[str]) -> Places:
    """Found by rendering a mark, so that an image which the operator wrote out is left alone."""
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
                # Kustomize takes it for a pattern, by which `runner` would also be `runner-cache`.
                yield from _marks(item, f"{path}.[name=^{item['name']}$]")
