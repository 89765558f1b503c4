"""Whether a cluster's other nodes did well during one node's trouble, so that it was no outage."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf

from autoscaler.health.outcomes import elsewhere
from autoscaler.health.witnesses import Witnesses
from autoscaler.health.work import Ending, Outcome, Work

_LATEST, _LAST_FAILURES, _LONG_RUN = 200, 4, 8
_CLEAR_LEAD = 3  # of passes over failures, since an outage may let a lucky job through
_FAIR_LEAD, _FAILURE_COSTS = 2, 2
_MANY_NODES, _FAIR_SHARE = 3, 0.5
_SLOWER, _SLACK_SECONDS = 2, 30
"""A job has outlasted a failure once it has run so many times as long, and so much more."""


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
        return any(self._others_did_well(like, since, until, running) for since in self._starts())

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

    def _others_did_well(
        self, like: Outcome, since: float, until: float, running: Sequence[Work]
    ) -> bool:
        witnesses = self.witnesses
        ended = [o for o in witnesses.outcomes.of_pool(like)[-_LATEST:] if o.ended >= since]
        begun = [work for work in (*ended, *running) if since <= work.began < until]
        others = elsewhere(begun, like)
        results = [other for other in others if isinstance(other, Outcome)]
        lately = elsewhere(ended, like)
        failed = {o for o in lately if o.ending is not Ending.PASSED}
        failed = {failure for failure in failed if not witnesses.fails_abroad(failure)}
        alongside = [result for result in results if result.began <= self.failures[-1].began]
        if len({o.commit for o in alongside if o in failed}) > max(_passes(alongside), 1):
            return False  # however well the later ones do
        passes = _passes(results)
        if passes - (len(results) - passes) >= _CLEAR_LEAD:
            return True
        # Failing that, those that still run count in part, provided that most which end pass.
        if _passes(lately) <= len(failed):
            return False
        # A node that fails jobs at once is always free, and may leave no new ones to the others.
        sound = {o.node for o in lately if o.ending is Ending.PASSED and o.ended < until}
        if not failed and len(sound) >= _MANY_NODES and len(self._unbroken()) >= _LONG_RUN:
            return True
        going = (other for other in others if not isinstance(other, Outcome))
        lead = passes + sum(max(witnesses.progress(w), self._outlasting(w)) for w in going)
        lead -= _FAILURE_COSTS * len({result.commit for result in results if result in failed})
        if len({other.node for other in others}) >= _MANY_NODES:
            return lead > _FAIR_LEAD
        # An outage too would show first on a node that takes nearly all the work.
        return lead > max(_FAIR_LEAD, _FAIR_SHARE * (len(begun) - len(others)))

    def _outlasting(self, work: Work) -> float:
        """From 0 towards 1, as it runs on beyond the longest of the latest failures."""
        longest = max(failure.seconds for failure in self.failures[-_LAST_FAILURES - 1 :])
        enough = _SLOWER * max(longest, 0) + _SLACK_SECONDS
        return 1 - enough / max(self.witnesses.outcomes.now - work.began, enough)


def _passes(outcomes: Iterable[Outcome]) -> int:
    return sum(outcome.ending is Ending.PASSED for outcome in outcomes)
