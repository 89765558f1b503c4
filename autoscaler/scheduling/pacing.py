"""Stay within GitHub's limit on registrations, without letting one pool use it all up."""

from collections import Counter

from autoscaler.scheduling.snapshot import Snapshot

_RESERVED_SHARE = 0.05


class Pacer:
    """A sliding window over one target's runner records, so it holds across restarts.

    A burst would spend the whole window at once and leave a later, small pool waiting for five
    minutes. So a twentieth of the limit is split among the pools, and kept for each.
    """

    def __init__(self, snapshot: Snapshot, target: str | None) -> None:
        pools = [name for name, p in snapshot.fleet.pools.items() if p.github_target == target]
        self._limit = snapshot.fleet.targets[target].registrations_per_5_minutes
        self._guarantee = max(int(self._limit * _RESERVED_SHARE / len(pools)), 1)
        since = snapshot.now - snapshot.timings.registration_window
        registrations = snapshot.runner_index.registrations.values()
        self._by_pool = Counter(
            [r.pool for r in registrations if r.at > since and r.target == target]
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
