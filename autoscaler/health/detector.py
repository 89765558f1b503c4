"""Finds bad nodes from the outcomes of runners, with a bound on the work of each pass."""

from collections import deque
from collections.abc import Iterator
from itertools import chain

from autoscaler.health.assessment import SUSPECT_WEIGHT, Assessment, assess, could_be_bad
from autoscaler.health.evaluation_queue import EvaluationQueue, NodeKey
from autoscaler.health.history import DONATED, OWNED, OutcomeHistory, same_job
from autoscaler.health.work import Ending, Outcome

MAX_COST_PER_PASS = 30
SCORED_RUNNERS, SCORED_SECONDS, COMPARED_RUNS = 100, 86400, 30


class FaultDetector:
    """Records each runner's outcome, and assesses the nodes on which runners have failed."""

    def __init__(self) -> None:
        self.history, self._queue = OutcomeHistory(), EvaluationQueue()
        self._excess: dict[str, deque[tuple[float, float]]] = {}

    def on_outcome(self, outcome: Outcome) -> None:
        cluster = outcome.cluster
        latest = self._excess.setdefault(cluster, deque(maxlen=SCORED_RUNNERS))
        latest.append((outcome.ended, self._excess_failure(outcome)))
        self.history.add(outcome)
        if outcome.ending is Ending.PASSED:
            self._queue.on_pass((cluster, outcome.node))
        else:
            self._queue.add((cluster, outcome.node))

    def reassess(self, key: NodeKey) -> None:
        self._queue.add(key)

    def forget_cluster(self, cluster: str) -> None:
        self.history.forget_cluster(cluster)
        self._queue.forget_cluster(cluster)
        self._excess.pop(cluster, None)

    def assess_due(self) -> Iterator[tuple[NodeKey, Assessment]]:
        """Assesses queued nodes until the pass's budget is spent. The rest wait for the next."""
        cost, now = 0, self.history.now
        while cost < MAX_COST_PER_PASS and (key := self._queue.pop(now)):
            found = assess(*key, self.history) if could_be_bad(*key, self.history) else Assessment()
            cost += 1 + found.cost
            if found.is_bad:
                self.history.exclude_from_peers(f for f, chance in found.failures if chance < 1)
            elif found.weight >= SUSPECT_WEIGHT:  # results on other nodes may still decide it
                last = max(failure.ended for failure, _ in found.failures)
                self._queue.add_later(key, now, last, ends_on_pass=found.weight >= 1)
            yield key, found

    def reliability(self, cluster: str, now: float) -> float:
        """Returns the share of a cluster's latest runners that did no worse than elsewhere."""
        excess = [e for at, e in self._excess.get(cluster, ()) if now - at < SCORED_SECONDS]
        return 1 - max(sum(excess), 0) / max(len(excess), SCORED_RUNNERS / 5)

    def _excess_failure(self, outcome: Outcome) -> float:
        """Returns 1 for a failure or 0 for a pass, less the job's rate in other clusters."""
        if not outcome.has_result:
            return 1
        runs = (self.history.ended(same_job, outcome, s)[-COMPARED_RUNS:] for s in (OWNED, DONATED))
        others = [run.ending for run in chain(*runs) if run.cluster != outcome.cluster]
        failed, passed = others.count(Ending.FAILED), others.count(Ending.PASSED)
        if not failed + passed:
            return 0
        return (outcome.ending is Ending.FAILED) - failed / (failed + passed)
