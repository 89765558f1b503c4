"""Whether a pool was failing on all of a cluster's nodes: by a bad image, or a service gone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import prod

from autoscaler.health.causes import BROKEN, HALF_BROKEN, OF_A_WITNESS
from autoscaler.health.outcomes import Outcomes, around, elsewhere
from autoscaler.health.witnesses import Witnesses
from autoscaler.health.work import Ending, Outcome

_NEIGHBOURS, _SEARCHED, _LATEST = 20, 100, 200
_UNHERALDED = 2e-5
"""The odds of an outage. They are low because no node is convicted without `has_witness`."""
_MOST_ODDS = 1000
_IN_OUTAGE = (0.7, 0.95)
_OTHERWISE = {OF_A_WITNESS.alone: 0.94, HALF_BROKEN: 0.03, BROKEN: 0.03}
"""The share of a commit's jobs that fail, and the share of commits of which that is so."""
_ONSET_SECONDS = 300
_CLEAR_LEAD = 3  # of passes over failures, since an outage may let a lucky job through
_FAIR_LEAD, _FAIR_SHARE, _FAILURE_COSTS, _MANY_NODES = 2, 0.5, 2, 3


def neighbours(failure: Outcome, outcomes: Outcomes) -> Sequence[Outcome]:
    """What ended in its pool on its cluster's other nodes, just before it and just after."""
    others = elsewhere(around(outcomes.of_pool(failure), failure, _SEARCHED), failure)
    return around(others, failure, _NEIGHBOURS)


def odds_of_outage(failure: Outcome, witnesses: Witnesses) -> float:
    """Judging by other commits. It may only just have begun, so the latest are also heard alone."""
    results = [
        other
        for other in neighbours(failure, witnesses.outcomes)
        if other.has_result and other.commit != failure.commit
        if other.ending is Ending.PASSED or not _fails_abroad(other, witnesses)
    ]
    latest = (other for other in results if other.began >= failure.began - _ONSET_SECONDS)
    return min(_UNHERALDED * max(_if_outage(results), _if_outage(latest)), _MOST_ODDS)


def has_witness(failure: Outcome, since: float, until: float, witnesses: Witnesses) -> bool:
    """Whether jobs from the same template do well on its cluster's other nodes.

    Only those count that began during its node's trouble: an older one may have been past the step
    that an outage breaks. Those that still run count in part, provided that others are passing.
    """
    outcomes = witnesses.outcomes
    ended = [other for other in outcomes.of_pool(failure)[-_LATEST:] if other.ended >= since]
    at_work = (*ended, *outcomes.running_in_pool(failure, _LATEST))
    begun = [work for work in at_work if since <= work.began < until]
    others = elsewhere(begun, failure)
    results = [other for other in others if isinstance(other, Outcome)]
    passes = _passes(results)
    if passes - (len(results) - passes) >= _CLEAR_LEAD:
        return True
    lately = elsewhere(ended, failure)
    failed = {
        o for o in lately if o.ending is not Ending.PASSED and not _fails_abroad(o, witnesses)
    }
    if _passes(lately) <= len(failed):
        return False
    lead = passes + sum(witnesses.progress(o) for o in others if not isinstance(o, Outcome))
    lead -= _FAILURE_COSTS * len({result.commit for result in results if result in failed})
    if len({other.node for other in others}) >= _MANY_NODES:
        return lead > _FAIR_LEAD
    # An outage too would show first on a node that takes nearly all the work.
    return lead > max(_FAIR_LEAD, _FAIR_SHARE * (len(begun) - len(others)))


def _passes(outcomes: Iterable[Outcome]) -> int:
    return sum(outcome.ending is Ending.PASSED for outcome in outcomes)


def _fails_abroad(failure: Outcome, witnesses: Witnesses) -> bool:
    """Whether its suite, or else its commit, mostly fails in other clusters too."""
    for group in (witnesses.suite, witnesses.commit):
        if abroad := [other.ending for other in group(failure) if other.cluster != failure.cluster]:
            return failure.has_result and abroad.count(Ending.FAILED) > len(abroad) / 2
    return False


def _if_outage(results: Iterable[Outcome]) -> float:
    """How many times likelier they are in an outage. A commit's failures tend to come together."""
    commits = defaultdict[str, Counter[Ending]](Counter)
    for result in results:
        commits[result.commit][result.ending] += 1

    def chance(share: float, endings: Counter[Ending]) -> float:
        return share ** endings[Ending.FAILED] * (1 - share) ** endings[Ending.PASSED]

    otherwise = prod(
        sum(commonness * chance(share, endings) for share, commonness in _OTHERWISE.items())
        for endings in commits.values()
    )
    in_outage = [prod(chance(share, e) for e in commits.values()) for share in _IN_OUTAGE]
    return sum(in_outage) / len(in_outage) / otherwise
