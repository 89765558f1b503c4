"""Expands `defaults`, `extends` and offer rules, so that every pool and cluster is explicit."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError

from autoscaler.fleet import findings, offer_rules
from autoscaler.fleet.inheritance import InheritanceResolver, is_abstract
from autoscaler.fleet.problems import KeyPath, KeyProblem, Problem
from autoscaler.fleet.schema import Cluster, Pool
from autoscaler.fleet.schema.fleet import Defaults
from autoscaler.fleet.tree import Map, as_map

_CONSUMED = ("extends", "abstract", "offers", "exclude")


@dataclass(frozen=True)
class Expansion:
    """The fleet's data after expansion, with the problems that expansion found."""

    data: Map
    problems: list[Problem]
    broken: set[KeyPath]
    """The pools and clusters whose `extends` could not be resolved."""


def expand(written: Map) -> Expansion:
    data, defaults = written.without("defaults"), as_map(written.get("defaults"))
    problems: list[Problem] = []
    broken: set[KeyPath] = set()
    for section, noun in (("pools", "pool"), ("clusters", "cluster")):
        if isinstance(entries := written.get(section), Map):
            resolver = InheritanceResolver(noun, entries, defaults.get(noun))
            data[section] = resolver.resolved()
            problems += resolver.problems
            broken |= {(section, name) for name in resolver.broken}

    tags, clusters = (
        offer_rules.tags_by_pool(as_map(data.get("pools"))),
        as_map(data.get("clusters")),
    )
    for name, cluster in clusters.items():
        if isinstance(cluster, Map):
            problems += offer_rules.dangling_selectors(cluster, tags) if tags else ()
            at = clusters.origins[name]
            clusters[name] = offer_rules.with_offers(cluster, at, tags, defaults.get("offer"))
    return Expansion(data, problems, broken)


def errors_before_expansion(written: Map) -> Iterator[KeyProblem]:
    """Validate what expansion removes and would hide: defaults, abstract entries and rules."""
    yield from _partly(Defaults, written.get("defaults"), ("defaults",))
    for section, model in (("pools", Pool), ("clusters", Cluster)):
        for name, entry in as_map(written.get(section)).items():
            if not is_abstract(entry):
                entry = as_map(entry).where(lambda key: key in _CONSUMED)
            yield from _partly(model, entry, (section, name))


def _partly(model: type[BaseModel], data: Any, path: KeyPath) -> Iterator[KeyProblem]:
    try:
        model.model_validate(data)
    except ValidationError as error:
        for finding in findings.explain(error, path):
            if (finding.message, finding.path[-1]) != ("missing", "resources"):
                yield finding
