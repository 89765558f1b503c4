"""Whether a pool was failing on all of a cluster's nodes: by a bad image, or a service gone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import prod

from autoscaler.health.causes import BROKEN, HALF_BROKEN, OF_A_WITNESS
from autoscaler.health.outcomes import Outcomes, around, elsewhere
from autoscaler.health.witnesses import Witnesses
from autoscaler.health.work import Ending, Outcome

_NEIGHBOURS, _SEARCHED = 20, 100
_UNHERALDED = 2e-5
"""The odds of an outage. They are low because no node is convicted without `has_witness`."""
_MOST_ODDS = 1000
_IN_OUTAGE = (0.7, 0.95)
_OTHERWISE = {OF_A_WITNESS.alone: 0.88, HALF_BROKEN: 0.06, BROKEN: 0.06}
"""The share of a commit's jobs that fail, and the share of commits of which that is so."""
_ONSET_SECONDS = 300
_CLEAR_LEAD = 3  # of passes over failures, since an outage may let a lucky job through
_FAIR_LEAD, _FAIR_SHARE, _FAILURE_COSTS, _MANY_NODES = 2, 0.5, 2, 3


def neighbours(failure: Outcome, outcomes: Outcomes) -> Sequence[Outcome]:
    """What ended in its pool on its cluster's other nodes, just before it and just after."""
    others = elsewhere(around(outcomes.of_pool(failure), failure, _SEARCHED), failure)
    return around(others, failure, _NEIGHBOURS)


def odds_of_outage(failure: Outcome, outcomes: Outcomes) -> float:
    """Judging by other commits. It may only just have begun, so the latest are also heard alone."""
    others = neighbours(failure, outcomes)
    results = [other for other in others if other.has_result and other.commit != failure.commit]
    latest = (other for other in results if other.began >= failure.began - _ONSET_SECONDS)
    return min(_UNHERALDED * max(_if_outage(results), _if_outage(latest)), _MOST_ODDS)


def has_witness(failure: Outcome, since: float, until: float, witnesses: Witnesses) -> bool:
    """Whether jobs from the same template do well on its cluster's other nodes.

    Only those count that began during its node's trouble: an older one may have been past the step
    that an outage breaks. Those that still run count in part. If they are on few nodes they must
    also be many beside the node's own, or an outage would show there first as well.
    """
    outcomes = witnesses.outcomes
    ended = [o for o in outcomes.of_pool(failure)[-2 * _SEARCHED :] if o.ended >= since]
    later = [other for other in ended if since <= other.began < until]
    newest = outcomes.running_in_pool(failure, 2 * _SEARCHED)
    running = [other for other in newest if since <= other.began < until]
    ended_elsewhere, running_elsewhere = elsewhere(later, failure), elsewhere(running, failure)
    failed = [other for other in ended_elsewhere if other.ending is not Ending.PASSED]
    passes = len(ended_elsewhere) - len(failed)
    if passes - len(failed) >= _CLEAR_LEAD:
        return True
    if not any(other.ending is Ending.PASSED for other in elsewhere(ended, failure)):
        return False
    others = [*ended_elsewhere, *running_elsewhere]
    unexplained = sum(not _fails_abroad(other, witnesses) for other in failed)
    lead = passes + sum(map(witnesses.progress, running_elsewhere))
    if len({other.node for other in others}) >= _MANY_NODES:  # one flake is to be expected
        return lead - _FAILURE_COSTS * max(unexplained - 1, 0) >= _FAIR_LEAD
    own = len(later) + len(running) - len(others)
    return lead - _FAILURE_COSTS * unexplained > max(_FAIR_LEAD, _FAIR_SHARE * own)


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
