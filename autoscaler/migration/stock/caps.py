"""Divides capacity into a fixed `maxRunners` for each stock scale set.

Stock scale sets know nothing of each other, so all of the caps must fit at once.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator

from autoscaler.fleet import Fleet

OfferKey = tuple[str, str]
"""A cluster, and a pool that it offers."""

_Limit = tuple[str, ...]
_STEP_DIVISOR = 64  # a cap grows by 1/64 of itself per step, so a huge cluster takes few steps


def static_caps(fleet: Fleet, offers: Iterable[OfferKey]) -> dict[OfferKey, int | None]:
    """Give each offer one runner, and then an equal share of its scarcest resource.

    Pools are served by priority, and then those on the fewest clusters first. A cap is None if
    nothing limits it.
    """
    room: dict[_Limit, int] = {}
    needs: dict[OfferKey, dict[_Limit, int]] = {offer: {} for offer in offers}
    for offer, need in needs.items():
        for limit, each, total in _limits(fleet, *offer):
            room[limit], need[limit] = total, each
    shares = {offer: _dominant_share(need, room) for offer, need in needs.items()}

    caps = {offer: 0 for offer, need in needs.items() if need}
    cluster_counts = Counter(pool for _, pool in needs)
    ranks = {pool: (-fleet.pools[pool].priority, count) for pool, count in cluster_counts.items()}
    turns = sorted((0.0, ranks[pool], (cluster, pool)) for cluster, pool in caps)
    while turns:
        _, rank, offer = heapq.heappop(turns)
        fitting = (room[limit] // each for limit, each in needs[offer].items())
        if step := min(1 + caps[offer] // _STEP_DIVISOR, *fitting):
            caps[offer] += step
            for limit, each in needs[offer].items():
                room[limit] -= step * each
            heapq.heappush(turns, (caps[offer] * shares[offer], rank, offer))
    return {offer: caps.get(offer) for offer in needs}


def _limits(fleet: Fleet, cluster: str, pool: str) -> Iterator[tuple[_Limit, int, int]]:
    """Yield each limit on an offer, with what one runner uses of it and its total."""
    terms, ceilings = fleet.terms[pool][cluster], fleet.ceilings[cluster]
    for resource, amount in terms.size.items():
        if amount and resource in ceilings:
            yield ("cluster", cluster, resource), amount, ceilings[resource]
    if (maximum := fleet.pools[pool].max_runners) is not None:
        yield ("pool", pool), 1, maximum
    if terms.offer.max_runners is not None:
        yield ("offer", cluster, pool), 1, terms.offer.max_runners


def _dominant_share(need: dict[_Limit, int], room: dict[_Limit, int]) -> float:
    """The largest share of any shared limit that one runner uses.

    An offer's own limit is not shared.
    """
    shared = (each / max(room[limit], 1) for limit, each in need.items() if limit[0] != "offer")
    return max(shared, default=0.0)
