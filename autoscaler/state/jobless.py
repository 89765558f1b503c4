"""Counts the runners that ran and started no job, to find a cluster where none can.

One such runner is normal. After two in a row, the pool's next runner goes to another cluster.
After three, the cluster backs off, unless the cause may just as well be GitHub's.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from autoscaler.model.rollouts import Offer
from autoscaler.model.runners import SUSPECT_ENDS, RetireReason, Runner
from autoscaler.model.timings import Timings
from autoscaler.scheduling.snapshot import Replacements
from autoscaler.scheduling.unassigned import pickup_timeout

_TRY_ELSEWHERE_AFTER, _BACK_OFF_AFTER = 2, 3
_MAX_CANCELLATIONS = 10_000


@dataclass(frozen=True)
class _Streak:
    """Runners of one cluster and pool that went without a job, since one there last started any."""

    count: int
    last_at: float
    retire_reason: RetireReason


class JoblessRunners:
    """The streaks of runners that started no job, by cluster and pool."""

    def __init__(self, timings: Timings) -> None:
        self._timings = timings
        self._streaks: dict[Offer, _Streak] = {}
        self.replacements: dict[str, Replacements] = {}
        self._jobs_waited_at: dict[str, float] = {}
        self._cancelled_at = defaultdict[str, deque[float]](
            lambda: deque(maxlen=_MAX_CANCELLATIONS)
        )

    def note_end(self, before: Runner, runner: Runner, now: float) -> bool:
        """Take in a runner's new retire reason. True if its cluster must back off for it."""
        offer, retire_reason = (runner.cluster, runner.pool), runner.retire_reason
        streak = self._streaks.get(offer)
        if retire_reason is RetireReason.SPURNED:
            if now - before.state_since < pickup_timeout(self._timings):
                return False  # it only made room for a stuck job's runner
            past = self.replacements.get(runner.pool, Replacements())
            if runner.placed_at >= past.last_at:
                past = replace(past, rounds=past.rounds + 1, last_at=now)
            self.replacements[runner.pool] = replace(
                past, clusters=past.clusters | {runner.cluster}
            )
        elif retire_reason is RetireReason.EVICTED:
            if streak and runner.placed_at < streak.last_at:
                return False  # one node that goes takes many runners with it
        elif retire_reason not in SUSPECT_ENDS:
            return False
        assert retire_reason
        streak = self._streaks[offer] = _Streak(
            streak.count + 1 if streak else 1, now, retire_reason
        )
        return streak.count >= _BACK_OFF_AFTER and retire_reason is not RetireReason.SPURNED

    def clear(self, offer: Offer) -> None:
        self._streaks.pop(offer, None)

    def outperformed(self, runner: Runner, assigned_at: float) -> list[Offer]:
        """The other clusters whose runners stood idle while the job that this one took waited."""
        return [
            (cluster, pool)
            for (cluster, pool), streak in self._streaks.items()
            if pool == runner.pool and cluster != runner.cluster
            if streak.retire_reason is RetireReason.SPURNED and streak.count >= _TRY_ELSEWHERE_AFTER
            if assigned_at < streak.last_at
        ]

    def note_cancellation(self, pool: str, now: float) -> None:
        """A job was cancelled before pickup, so a runner that was told of it will exit."""
        self._cancelled_at[pool].append(now)

    def take_cancellation(self, pool: str, now: float) -> bool:
        """Whether one accounts for a runner's exit. Each does so only once."""
        recent = self._cancelled_at[pool]
        while recent and recent[0] < now - pickup_timeout(self._timings):
            recent.popleft()
        return bool(recent and recent.popleft())

    def review(
        self,
        pools_with_waiting_jobs: Collection[str],
        jobs: Iterable[tuple[str, float]],
        now: float,
    ) -> None:
        """Forget the replacements of a wait that is over. `jobs` holds pools and queue times."""
        for pool, queued_at in jobs if self.replacements else ():
            past = self.replacements.get(pool)
            if past and past.last_at < queued_at <= now - pickup_timeout(self._timings):
                # A newer job gets no runner either, and must not wait as long as a stuck one.
                del self.replacements[pool]
        # An assignment that lapses is made again, so a moment without one ends no wait.
        self._jobs_waited_at |= dict.fromkeys(pools_with_waiting_jobs, now)
        self.replacements = {
            pool: past
            for pool, past in self.replacements.items()
            if now - self._jobs_waited_at.get(pool, 0) < self._timings.silence
        }

    def doubted(self, now: float) -> set[Offer]:
        """The offers that take only what no other can, so that the next runner tries elsewhere."""
        doubted = set[Offer]()
        for (cluster, pool), streak in self._streaks.items():
            if now - streak.last_at >= self._timings.backoff:
                continue
            past = (
                self.replacements.get(pool)
                if streak.retire_reason is RetireReason.SPURNED
                else None
            )
            tried = past.clusters if past else {cluster}
            # Each cluster is tried once for a stuck job. When all are doubted, none is passed over.
            if streak.count >= _TRY_ELSEWHERE_AFTER or len(tried) > 1:
                doubted |= {(name, pool) for name in tried}
        return doubted
