"""Limits on a fleet's size, which a few lines of rules or inheritance could make huge."""

from collections.abc import Iterator

from autoscaler.fleet.problems import KeyProblem
from autoscaler.fleet.tree import Map, as_map, as_seq

MAX_ENTRIES = {"accounts": 500, "clusters": 500, "pools": 1000}
MAX_GRANTS = 1000  # per account
MAX_OFFERS = 100_000
MAX_EXPANDED_VALUES = 3_000_000

_SPLIT = "Split the fleet between autoscalers."


def as_written(written: Map) -> Iterator[KeyProblem]:
    """Check the limits that apply before expansion, since they bound the work of expanding."""
    for section, limit in MAX_ENTRIES.items():
        if (count := len(as_map(written.get(section)))) > limit:
            yield KeyProblem(
                (section,), f"{count:,} {section} are over the limit of {limit:,}", _SPLIT
            )
    for name, account in as_map(written.get("accounts")).items():
        if (count := len(as_seq(as_map(account), "grants"))) > MAX_GRANTS:
            message = f"{count:,} grants are over the limit of {MAX_GRANTS:,}"
            yield KeyProblem(
                ("accounts", name, "grants"), message, "Merge those with the same dates."
            )


def as_expanded(data: Map) -> Iterator[KeyProblem]:
    clusters = as_map(data.get("clusters")).values()
    if (count := sum(len(as_map(as_map(c).get("pools"))) for c in clusters)) > MAX_OFFERS:
        message = f"{count:,} offers are over the limit of {MAX_OFFERS:,}"
        yield KeyProblem(("clusters",), message, "Offer each pool on fewer clusters.")
    elif _values(data, {}) > MAX_EXPANDED_VALUES:
        message = f"with all that is inherited, the fleet has over {MAX_EXPANDED_VALUES:,} values"
        yield KeyProblem((), message, "Put less in 'defaults', parents and offer rules.")


def _values(data: object, known: dict[int, int]) -> int:
    """Count the values in the data. Inherited values are shared objects, so each is walked once."""
    if not isinstance(data, dict | list):
        return 1
    if id(data) not in known:
        items = data.values() if isinstance(data, dict) else data
        known[id(data)] = 1 + sum(_values(item, known) for item in items)
    return known[id(data)]
