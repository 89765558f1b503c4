"""How often a job fails anyway: by itself, along with its suite, or with its whole commit."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from autoscaler.health.kinship import kin_among
from autoscaler.health.outcomes import around, elsewhere
from autoscaler.health.witnesses import Company, Witnesses
from autoscaler.health.work import Ending, Outcome

_RUNS, _LOCAL_RUNS, _NEAREST_RUNS = 120, 15, 3
"""How many are looked at, before the failure and after it."""
_MOST_KIN = 12
_BY_KIN = (0, 0.04, 0.5, 0.95)
"""By the number of earlier commits with which its node may have failed for the same reason."""


@dataclass(frozen=True, slots=True)
class Habits:
    alone: float
    with_suite: float
    with_commit: float


_ASSUMED, _ASSUMED_RUNS = Habits(0.02, 0.01, 0.02), 20
"""A job with no past is taken to have run so often, and to have failed at those rates."""
LEAST_RATE = _ASSUMED.alone * _ASSUMED_RUNS / (_RUNS + _ASSUMED_RUNS)


@dataclass(frozen=True)
class Past:
    failure: Outcome
    earlier: Sequence[Outcome]
    """What its node began before it. Later ones do not count, or two would excuse each other."""
    witnesses: Witnesses

    def habits(self) -> Habits:
        """The highest of its rates: ever, just then, on its branch, in its cluster, by its kin."""
        failure = self.failure
        runs = self._admissible(self.witnesses.runs(failure, _RUNS))
        past = elsewhere(runs[-_RUNS:], failure)
        nearest = around(runs, failure, _NEAREST_RUNS)
        on_branch = around([run for run in runs if run.branch == failure.branch], failure, 1)
        ever, just_then, there = map(self._failures, (past, nearest, on_branch))

        def rate(company: Company, assumed: float) -> float:
            return max(
                (ever[company] + assumed * _ASSUMED_RUNS) / (len(past) + _ASSUMED_RUNS),
                just_then[company] / (len(nearest) + 1) if just_then[company] > 1 else 0,
                there[company] / (len(on_branch) + 1),
            )

        by_kin = self._by_kin()
        return Habits(
            max(rate(Company.NONE, _ASSUMED.alone), by_kin, self._in_its_cluster()),
            max(rate(Company.SUITE, _ASSUMED.with_suite), by_kin),
            rate(Company.COMMIT, _ASSUMED.with_commit),
        )

    def _in_its_cluster(self) -> float:
        """A job may be too slow for one cluster's machines, and a fleet's rate would hide that."""
        failure = self.failure
        listed = self.witnesses.outcomes.of_job(failure, failure.cluster)
        runs = elsewhere(self._admissible(around(listed, failure, _LOCAL_RUNS)), failure)
        nearest = around(runs, failure, _NEAREST_RUNS)
        return max(  # so few runs have a flake or two among them by luck
            (self._failures(runs)[Company.NONE] - 2) / (len(runs) + 1),
            (self._failures(nearest)[Company.NONE] - 1) / (len(nearest) + 1),
        )

    def _by_kin(self) -> float:
        failure, failed = self.failure, defaultdict[str, set[tuple[str, str, str]]](set)
        for other in self.earlier:
            if other.ending is Ending.FAILED:
                failed[other.commit].add(other.job)
        before = [other for other in self.earlier if other.commit != failure.commit]
        kin = kin_among(failure, before, self.witnesses)[-_MOST_KIN:]
        # What broke on other nodes too would show there again.
        kin = [other for other in kin if not self.witnesses.plainly_excuse(other)]
        for other in kin:  # or the same few jobs would count afresh at every push
            pushed_again = other.branch == failure.branch and len(failed[other.commit]) > 1
            same_pattern = failed[other.commit] & failed[failure.commit]
            if other.job == failure.job and (pushed_again or same_pattern):
                return _BY_KIN[-1]
        return _BY_KIN[min(len({other.commit for other in kin}), len(_BY_KIN) - 1)]

    def _admissible(self, runs: Sequence[Outcome]) -> list[Outcome]:
        failure, earlier = self.failure, set(self.earlier)
        node, cluster, commit = failure.node, failure.cluster, failure.commit
        return [
            run
            for run in runs
            if run.commit != commit
            and (run.node != node or run.cluster != cluster or run in earlier)
        ]

    def _failures(self, runs: Sequence[Outcome]) -> Counter[Company]:
        failed = (run for run in runs if run.ending is Ending.FAILED)
        return Counter(map(self.witnesses.company_of, failed))
