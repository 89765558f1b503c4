"""Stay within GitHub's limit on registrations, without letting one pool use it all up."""

from collections import Counter

from autoscaler.model.runners import ON_ITS_WAY
from autoscaler.scheduling.snapshot import Snapshot

_RESERVED_SHARE = 0.05


class Pacer:
    """A sliding window over the runners' own records, so it holds across restarts.

    A burst would spend the whole window at once and leave a later, small pool waiting for five
    minutes. So a twentieth of the limit is split among the pools, and kept for each.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        pools = snapshot.fleet.pools
        self._limit = snapshot.fleet.github.registrations_per_5_minutes
        self._guarantee = max(int(self._limit * _RESERVED_SHARE / len(pools)), 1)
        since = snapshot.now - snapshot.timings.registration_window
        self._by_pool = Counter(
            runner.pool
            for runner in snapshot.runners
            # ARC may register a runner long after it is placed, and it counts from then.
            if (runner.registered_at or runner.placed_at) > since
            or (runner.registered_at is None and runner.state in ON_ITS_WAY)
        )
        self._used = self._by_pool.total()
        self._reserved = sum(max(self._guarantee - self._by_pool[pool], 0) for pool in pools)

    def allows(self, pool: str) -> bool:
        reserved_for_others = 0 if self._by_pool[pool] < self._guarantee else self._reserved
        return self._used + reserved_for_others < self._limit

    def spend(self, pool: str) -> None:
        self._reserved -= self._by_pool[pool] < self._guarantee
        self._by_pool[pool] += 1
        self._used += 1
