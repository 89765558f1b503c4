"""Whether a cluster's other nodes did well during one node's trouble, so that it was no outage."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from math import inf

from autoscaler.health.outcomes import elsewhere
from autoscaler.health.witnesses import Witnesses
from autoscaler.health.work import Ending, Outcome, Work

_LATEST, _LAST_FAILURES, _LONG_RUN, _VERY_LONG_RUN = 200, 4, 8, 16
_CLEAR_LEAD = 3  # of passes over failures, since an outage may let a lucky job through
_FAIR_LEAD, _FAILURE_COSTS = 2, 2
_MANY_NODES, _FAIR_SHARE = 3, 0.5
_SLOWER, _SLACK_SECONDS = 2, 30
"""A job has outlasted a failure once it has run so many times as long, and so much more."""


@dataclass(frozen=True)
class _Meanwhile:
    """What a pool did on the other nodes."""

    ended: Sequence[Outcome]
    """Since the trouble started, whenever they began."""
    failed: Collection[Outcome]
    """Those of them that did not pass, and that no other cluster excuses."""
    results: Sequence[Outcome]
    running: Sequence[Work]
    """Both of the jobs that began during the trouble."""
    begun_here: int

    def failing_commits(self, among: Iterable[Outcome]) -> int:
        return len({outcome.commit for outcome in among if outcome in self.failed})


@dataclass(frozen=True)
class Trouble:
    failures: Sequence[Outcome]
    """Of one node, that nothing else explains, in the order of their beginning."""
    passes: Sequence[Outcome]
    """Of that node."""
    witnesses: Witnesses

    def is_its_own(self, like: Outcome) -> bool:
        """Judging by the jobs from the same pool and template.

        Only those count that began during the trouble: an older one may have been past the step
        that an outage breaks, and a later one may have come after it.
        """
        running = list(self.witnesses.outcomes.running_in_pool(like, _LATEST))
        until = self._end(running)
        spans = (self._meanwhile(like, since, until, running) for since in self._starts())
        return any(self._others_did_well(others, until) for others in spans)

    def _starts(self) -> set[float]:
        """That of its last few failures, since earlier ones may have been flakes before an outage.

        That moves on too fast if it fails job after job, so a long run has an earlier start too.
        """
        runs = self.failures, self._unbroken()[:_LONG_RUN]
        return {run[-_LAST_FAILURES:][0].began for run in runs if run}

    def _unbroken(self) -> list[Outcome]:
        last_pass = max((outcome.began for outcome in self.passes), default=-inf)
        return [failure for failure in self.failures if failure.began > last_pass]

    def _end(self, running: Sequence[Work]) -> float:
        """When the node began a job that it has passed, or that has outlasted its failures."""
        last, others = self.failures[-1], set(elsewhere(running, self.failures[-1]))
        lasting = (work for work in running if work not in others and self._outlasting(work) > 0)
        return min((w.began for w in (*self.passes, *lasting) if w.began > last.began), default=inf)

    def _others_did_well(self, others: _Meanwhile, until: float) -> bool:
        alongside = [result for result in others.results if result.began <= self.failures[-1].began]
        if others.failing_commits(alongside) > max(_passes(alongside), 1):
            return False  # however well the later ones do
        passes = _passes(others.results)
        if passes - (len(others.results) - passes) >= _CLEAR_LEAD:
            return True
        most_pass = _passes(others.ended) > len(others.failed)
        return most_pass and (self._they_run_on(others) or self._takes_all_the_work(others, until))

    def _they_run_on(self, others: _Meanwhile) -> bool:
        """A job that still runs counts as a part of a pass."""
        parts = (max(self.witnesses.progress(w), self._outlasting(w)) for w in others.running)
        lead = _passes(others.results) + sum(parts)
        lead -= _FAILURE_COSTS * others.failing_commits(others.results)
        if len({work.node for work in (*others.results, *others.running)}) >= _MANY_NODES:
            return lead > _FAIR_LEAD
        # An outage too would show first on a node that has most of the jobs.
        return lead > max(_FAIR_LEAD, _FAIR_SHARE * others.begun_here)

    def _takes_all_the_work(self, others: _Meanwhile, until: float) -> bool:
        """A node that fails jobs at once is always free, and may leave no new ones to the rest."""
        passed = [o for o in others.ended if o.ending is Ending.PASSED and o.ended < until]
        failures = len(self._unbroken())
        if failures >= _VERY_LONG_RUN:  # a small cluster has few other nodes, and some flakes
            return len(passed) >= _CLEAR_LEAD * (len(others.failed) + 1)
        many = len({outcome.node for outcome in passed}) >= _MANY_NODES
        return many and not others.failed and failures >= _LONG_RUN

    def _meanwhile(
        self, like: Outcome, since: float, until: float, running: Sequence[Work]
    ) -> _Meanwhile:
        ended = [o for o in self.witnesses.outcomes.of_pool(like)[-_LATEST:] if o.ended >= since]
        begun = [work for work in (*ended, *running) if since <= work.began < until]
        lately, others = elsewhere(ended, like), elsewhere(begun, like)
        failed = (outcome for outcome in lately if outcome.ending is not Ending.PASSED)
        return _Meanwhile(
            ended=lately,
            failed={failure for failure in failed if not self.witnesses.fails_abroad(failure)},
            results=[other for other in others if isinstance(other, Outcome)],
            running=[other for other in others if not isinstance(other, Outcome)],
            begun_here=len(begun) - len(others),
        )

    def _outlasting(self, work: Work) -> float:
        """From 0 towards 1, as it runs on beyond the longest of the latest failures."""
        longest = max(failure.seconds for failure in self.failures[-_LAST_FAILURES - 1 :])
        enough = _SLOWER * max(longest, 0) + _SLACK_SECONDS
        return 1 - enough / max(self.witnesses.outcomes.now - work.began, enough)


def _passes(outcomes: Iterable[Outcome]) -> int:
    return sum(outcome.ending is Ending.PASSED for outcome in outcomes)
