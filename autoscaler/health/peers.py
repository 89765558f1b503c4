"""Compares a node's failures with the results of similar jobs on other nodes."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import median

from autoscaler.health import history as groups
from autoscaler.health.history import DONATED, OWNED, Group, OutcomeHistory
from autoscaler.health.work import Ending, Outcome, Work

NEAR, WIDE, WIDEST = 4, 25, 200
"""How many results are read from before a failure, and how many from after it."""
PEER_GROUPS: Sequence[tuple[Group, int]] = (
    (groups.same_suite_and_commit, WIDE),  # the commit broke this suite
    (groups.same_commit, WIDE),  # the commit broke the build
    (groups.same_suite_and_branch, NEAR),  # the branch was already broken
    (groups.same_job, NEAR),  # the job has just broken on every branch
    (groups.same_job_and_cluster, NEAR),  # the job does not work in this cluster
)
MIN_CHANCE, UNKNOWN_CHANCE = 0.02, 0.04
OUTLAST_FACTOR = 1.5
"""A running job is doing well once it has run this many times as long as the failure took."""
MIN_POOL_PASSES = 3
MIN_FAILURE_RATIO = 3
"""A bad node's share of failed jobs is at least this many times that of the rest of its pool."""
SAME_TIME_SECONDS, MAX_SECONDS_AFTER = 60, 180
"""A job that began much later than a node's last failed one may have missed an outage."""


@dataclass(frozen=True)
class PeerResults:
    """Tells how similar jobs did on every node but the one that is being assessed."""

    history: OutcomeHistory
    cluster: str
    node: str

    def chance_of(self, failure: Outcome, earlier: Collection[Outcome]) -> float:
        """Returns the chance of this failure on a healthy node, or 1 if its peers explain it.

        The node's own `earlier` outcomes are peers too, so that a mistake that repeats there
        explains itself. Its later ones are not, or two failures would explain each other.
        """
        started = failure.ending is not Ending.NOT_STARTED
        if started and any(self._most_failed(*group, failure, earlier) for group in PEER_GROUPS):
            return 1
        pool = self._ended_in_pool(failure, WIDE if failure.has_result else WIDEST)
        by_distance = sorted(pool, key=lambda other: -abs(other.began - failure.began))
        nearest_on_each_node = {other.node: other for other in by_distance}.values()
        if _failed_share(nearest_on_each_node) > 0.5:
            return 1
        rates = self._flake_rates(failure, earlier) if started else []
        if not failure.has_result:
            rates.append(_rate(sum(other.ending is failure.ending for other in pool), len(pool)))
        return max(MIN_CHANCE, *rates)

    def commit_explains(self, failure: Outcome) -> bool:
        """Tells whether most of the failure's suite or commit failed on other nodes."""
        return failure.has_result and any(
            self._most_failed(*g, failure, ()) for g in PEER_GROUPS[:2]
        )

    def pool_did_well(self, like: Outcome, failures: Sequence[Outcome]) -> bool:
        """Tells whether the jobs that began on other nodes along with `failures` did well."""
        first, last = failures[0].began, failures[-1].began
        seconds = median(failure.seconds for failure in failures)
        here: list[Work] = [*self.history.on_node(self.cluster, self.node)[-WIDEST:]]
        here += self._running(groups.same_node, like)
        own = [work for work in here if first <= work.began <= last]
        # Once this node's own jobs do well again, an outage would be over for the others too.
        recovered = (w.began for w in here if w.began > last and self._did_well(w, seconds))
        until = min([last + MAX_SECONDS_AFTER, *recovered])
        peers = [
            w for w in self._in_pool_since(like, first) if w.began >= first - SAME_TIME_SECONDS
        ]
        did_well = sum(w.began <= until and self._did_well(w, seconds) for w in peers)
        meanwhile = [work for work in peers if work.began <= last + SAME_TIME_SECONDS]
        share = _failed_share(own)  # the lower it is, the more jobs would have survived an outage
        enough = did_well * share >= MIN_POOL_PASSES
        return enough and share >= MIN_FAILURE_RATIO * _failed_share(meanwhile)

    def older_jobs_passed(self, like: Outcome, failures: Sequence[Outcome]) -> bool:
        """Tells whether nearly all jobs that ended on other nodes during `failures` passed."""
        first, last = failures[0].began, failures[-1].ended + SAME_TIME_SECONDS
        ended = [o for o in self._ended_in_pool(like, WIDEST) if first <= o.ended <= last]
        failed = _count_failed(ended)
        return len(ended) - failed >= MIN_FAILURE_RATIO * (failed + 1)

    def _most_failed(
        self, group: Group, limit: int, failure: Outcome, earlier: Collection[Outcome]
    ) -> bool:
        """Tells whether more of the failure's peers in one group failed than did well."""
        for scopes in self._scopes(failure):
            ended = self._ended(group, limit, scopes, failure, earlier)
            if (lead := 2 * _count_failed(ended) - len(ended)) > 0:
                running = (
                    w for s in scopes for w in self.history.running(group, failure, s, limit)
                )
                outlasting = sum(
                    self._did_well(w, failure.seconds) for w in self._elsewhere(running)
                )
                # A broken commit's jobs fail one by one, so only a few running ones may count.
                if lead > min(outlasting, NEAR) and not self._is_fixed(group, scopes, failure):
                    return True
        return False

    def _is_fixed(self, group: Group, scopes: Sequence[str], failure: Outcome) -> bool:
        """Tells whether a suite that was broken on this branch has passed at this commit."""
        if group is not groups.same_suite_and_branch:
            return False
        suite = self._ended(groups.same_suite_and_commit, WIDE, scopes, failure, ())
        return _count_failed(suite) < len(suite)

    def _flake_rates(self, failure: Outcome, earlier: Collection[Outcome]) -> list[float]:
        """Returns how often the job fails on commits that are not broken."""
        rates = []
        for scopes in self._scopes(failure):
            runs = self._ended(groups.same_job, 2 * WIDE, scopes, failure, earlier)
            failed = (run for run in runs if run.ending is not Ending.PASSED)
            flakes = sum(run in earlier or not self._commit_was_broken(run) for run in failed)
            rates.append(_rate(flakes, len(runs)))
        return rates

    def _commit_was_broken(self, run: Outcome) -> bool:
        for group in (groups.same_suite_and_commit, groups.same_commit):
            lists = (self.history.ended(group, run, scope) for scope in self._scopes(run)[0])
            others = [o for listed in lists for o in _nearest(listed, run, NEAR) if o is not run]
            if _failed_share(others) > 0.5:
                return True
        return False

    @staticmethod
    def _scopes(work: Work) -> tuple[Sequence[str], Sequence[str]]:
        """Returns the clusters that may count against a node, and then all clusters.

        A donor can make any job pass. So each comparison is made with both, and the one that is
        better for the node counts: another donor's results can clear it, but never blame it.
        """
        return (OWNED,) if work.owned else (OWNED, work.cluster), (OWNED, DONATED)

    def _ended(
        self,
        group: Group,
        limit: int,
        scopes: Sequence[str],
        like: Outcome,
        earlier: Collection[Outcome],
    ) -> list[Outcome]:
        return [
            other
            for scope in scopes
            for other in _nearest(self.history.ended(group, like, scope), like, limit)
            if other.node != self.node or other.cluster != self.cluster or other in earlier
        ]

    def _ended_in_pool(self, like: Outcome, limit: int) -> list[Outcome]:
        return self._ended(groups.same_pool, limit, (self.cluster,), like, earlier=())

    def _in_pool_since(self, like: Outcome, since: float) -> Sequence[Work]:
        """Returns the pool's jobs on other nodes that have ended since then, or still run."""
        ended = _failing_nodes_once(
            [o for o in self._ended_in_pool(like, WIDEST) if o.ended >= since]
        )
        if _count_failed(ended) >= len(ended) / 2:  # the running jobs may all be hanging
            return ended
        return [*ended, *self._elsewhere(self._running(groups.same_pool, like))]

    def _running(self, group: Group, like: Work) -> Iterable[Work]:
        return self.history.running(group, like, self.cluster, WIDEST)

    def _elsewhere(self, jobs: Iterable[Work]) -> list[Work]:
        return [work for work in jobs if work.node != self.node or work.cluster != self.cluster]

    def _did_well(self, work: Work, failure_seconds: float) -> bool:
        if isinstance(work, Outcome):
            return work.ending is Ending.PASSED
        return self.history.now - work.began > OUTLAST_FACTOR * failure_seconds


def _failing_nodes_once(outcomes: Sequence[Outcome]) -> Sequence[Outcome]:
    """Counts a node that passed nothing once if several others did pass, as it may be bad too."""
    passing = {outcome.node for outcome in outcomes if outcome.ending is Ending.PASSED}
    if len(passing) < MIN_POOL_PASSES:
        return outcomes
    latest = {outcome.node: outcome for outcome in outcomes}
    return [o for o in outcomes if o.node in passing or o is latest[o.node]]


def _rate(failed: int, total: int) -> float:
    return (failed + UNKNOWN_CHANCE) / (total + 1)


def _count_failed(jobs: Iterable[Work]) -> int:
    return sum([isinstance(w, Outcome) and w.ending is not Ending.PASSED for w in jobs])


def _failed_share(jobs: Collection[Work]) -> float:
    return _count_failed(jobs) / max(len(jobs), 1)


def _nearest(outcomes: Sequence[Outcome], to: Outcome, limit: int) -> Sequence[Outcome]:
    index = bisect_left(outcomes, to.ended, key=attrgetter("ended"))
    return outcomes[max(index - limit, 0) : index + limit]
