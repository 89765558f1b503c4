"""The room on every cluster, kept current as one pass places runner after runner."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from autoscaler.fleet import Resources
from autoscaler.model.runners import ON_ITS_WAY, RunnerState
from autoscaler.scheduling import eligibility
from autoscaler.scheduling.reasons import LACK_OF_ROOM, Reason
from autoscaler.scheduling.snapshot import Snapshot


@dataclass(frozen=True)
class Hold:
    """Room that is being saved up for one runner, so that smaller ones cannot keep taking it."""

    pool: str
    cluster: str


class Board:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.used: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.holds: list[Hold] = []
        self._held: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._runners: Counter[tuple[str, str]] = Counter()
        self._starting: Counter[tuple[str, str]] = Counter()
        self._busy: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._obstacles: dict[tuple[str, str], Reason | None] = {}
        for runner in snapshot.runners:
            if runner.state is not RunnerState.GONE:
                self._occupy(runner.cluster, runner.pool, runner.resources)
            if runner.state in ON_ITS_WAY:
                self._starting[runner.cluster, runner.pool] += 1
            elif runner.state is RunnerState.BUSY:
                self._busy[runner.pool][runner.cluster] += 1

    def refusal(self, cluster: str, pool: str) -> Reason | None:
        """Why the cluster cannot take one more runner of the pool."""
        if (cluster, pool) not in self._obstacles:
            self._obstacles[cluster, pool] = eligibility.obstacle(self.snapshot, cluster, pool)
        if reason := self._obstacles[cluster, pool]:
            return reason
        offer = self.snapshot.fleet.terms[pool][cluster].offer
        if offer.max_runners is not None and self._runners[cluster, pool] >= offer.max_runners:
            return Reason.MAX_RUNNERS
        if offer.max_starting and self._starting[cluster, pool] >= offer.max_starting:
            return Reason.MAX_STARTING
        if self.lacking(cluster, pool):
            return Reason.FULL
        if self._held[cluster] and self.lacking(cluster, pool, self._held[cluster]):
            return Reason.HELD
        return None

    def lacking(self, cluster: str, pool: str, also_taken: Resources | None = None) -> Resources:
        """By how much one more runner would pass each ceiling."""
        capacity, used = self.snapshot.fleet.ceilings[cluster], self.used[cluster]
        lacking = {}
        for name, need in self.size(cluster, pool).items():
            if need and name in capacity:
                taken = used[name] + (also_taken.get(name, 0) if also_taken else 0)
                if taken + need > capacity[name]:
                    lacking[name] = taken + need - capacity[name]
        return lacking

    def free_fraction(self, cluster: str, pool: str) -> float:
        """Of the ceiling that this pool is nearest to."""
        capacity, used = self.snapshot.fleet.ceilings[cluster], self.used[cluster]
        taken = [
            used[name] / capacity[name]
            for name, need in self.size(cluster, pool).items()
            if need and capacity.get(name)
        ]
        if most := self.snapshot.fleet.terms[pool][cluster].offer.max_runners:
            taken.append(self._runners[cluster, pool] / most)
        return max(1 - max(taken, default=0), 0)

    def advertised_capacity(self, pool: str) -> int:
        return eligibility.advertised_capacity(self.snapshot, pool, self._busy[pool])

    def place(self, cluster: str, pool: str) -> None:
        self._occupy(cluster, pool, self.size(cluster, pool))
        # An observer's runners never finish starting, so the limit would hide its picture.
        self._starting[cluster, pool] += not self.snapshot.observing

    def hold(self, pool: str) -> None:
        """Save up room on the cluster that is nearest to having it, if room is all it lacks."""

        def distance(cluster: str) -> tuple[float, str]:
            size = self.size(cluster, pool)
            lacking = self.lacking(cluster, pool, self._held[cluster])
            return max(amount / size[name] for name, amount in lacking.items()), cluster

        offers = self.snapshot.fleet.terms[pool]
        if crowded := [c for c in offers if self.refusal(c, pool) in LACK_OF_ROOM]:
            cluster = min(crowded, key=distance)
            self.holds.append(Hold(pool, cluster))
            self._held[cluster].update(self.size(cluster, pool))

    def size(self, cluster: str, pool: str) -> Resources:
        return self.snapshot.fleet.terms[pool][cluster].size

    def _occupy(self, cluster: str, pool: str, size: Resources) -> None:
        self._runners[cluster, pool] += 1
        used = self.used[cluster]
        for name, amount in size.items():
            used[name] += amount
