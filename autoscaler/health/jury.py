"""Hears what becomes of runners, and finds the nodes to blame, a bounded number at a time."""

from collections import deque
from collections.abc import Iterator
from itertools import chain

from autoscaler.health.blame import Case, case_against, is_worth_hearing
from autoscaler.health.docket import Docket, Place
from autoscaler.health.outcomes import DONATED, OWNED, Outcomes
from autoscaler.health.work import Ending, Outcome

_DOUBTFUL = 0.4
_FAILURES_PER_TURN = 30
_SCORED, _COMPARED = 100, 30
_SCORED_SECONDS = 86400


class Jury:
    def __init__(self) -> None:
        self.outcomes, self._docket = Outcomes(), Docket()
        self._blame: dict[str, deque[tuple[float, float]]] = {}

    def hear(self, outcome: Outcome) -> None:
        cluster = outcome.cluster
        latest = self._blame.setdefault(cluster, deque(maxlen=_SCORED))
        latest.append((outcome.ended, self._beyond_the_usual(outcome)))
        self.outcomes.add(outcome)
        if outcome.ending is Ending.PASSED:
            self._docket.witness_came((cluster, outcome.node))
        else:
            self._docket.call((cluster, outcome.node))

    def retry(self, place: Place) -> None:
        self._docket.call(place)

    def forget_cluster(self, cluster: str) -> None:
        self.outcomes.forget_cluster(cluster)
        self._docket.forget_cluster(cluster)
        self._blame.pop(cluster, None)

    def deliberate(self) -> Iterator[tuple[Place, Case]]:
        """Those that there is no time for wait. A case that cannot be proven may be left empty."""
        effort, now = 0, self.outcomes.now
        while effort < _FAILURES_PER_TURN and (place := self._docket.next(now)):
            effort += 1
            if is_worth_hearing(*place, self.outcomes):
                case = case_against(*place, self.outcomes)
                effort += case.effort
                if case.is_proven:
                    self.outcomes.discredit(f for f, chance in case.failures if chance < 1)
                elif case.weight >= _DOUBTFUL:  # what happens elsewhere may yet settle it
                    last = max(failure.ended for failure, _ in case.failures)
                    self._docket.adjourn(place, now, last, for_a_witness=case.weight >= 1)
                yield place, case
            else:
                yield place, Case()

    def reliability(self, cluster: str, now: float) -> float:
        """The share of its latest runners that did no worse than the same work does elsewhere."""
        blame = [b for at, b in self._blame.get(cluster, ()) if now - at < _SCORED_SECONDS]
        return 1 - max(sum(blame), 0) / max(len(blame), _SCORED / 5)

    def _beyond_the_usual(self, outcome: Outcome) -> float:
        if not outcome.has_result:
            return 1
        runs = (self.outcomes.of_job(outcome, circle)[-_COMPARED:] for circle in (OWNED, DONATED))
        others = [run.ending for run in chain(*runs) if run.cluster != outcome.cluster]
        if not others:
            return 0
        return (outcome.ending is Ending.FAILED) - others.count(Ending.FAILED) / len(others)
