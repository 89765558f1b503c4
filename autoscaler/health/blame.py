"""Whether a node's failures are its own: a sequential likelihood-ratio test (CUSUM).

A faulty node is taken to spoil a share of the work that a sound one would pass. A failure then
weighs by how unlikely it was on a sound node, and a pass weighs against.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import exp, log
from operator import attrgetter, itemgetter

from autoscaler.health.corroboration import Trouble
from autoscaler.health.expectation import EXCUSED, chances_of, least_chances_of
from autoscaler.health.inquiry import Chance
from autoscaler.health.outcomes import Outcomes
from autoscaler.health.witnesses import Witnesses
from autoscaler.health.work import Ending, Outcome

_WINDOW, _WIDEST_WINDOW = 60, 300
_TOLERATED = 5
_OVERWHELMING, _ENOUGH = 15.5, 9.3
"""In nats. The lower does once a node, if it is bad, has spoiled as many jobs as are tolerated.

Sound nodes have three or four failures in a row far more often than five, so waiting for the fifth
is what allows so low a threshold.
"""
_CROWD = 8
"""With more jobs running, a few quick failures are only the first to end, and say less."""
_TELLING = 0.5
"""A failure that was less likely than this is not explained."""
_PARTLY_BAD = 0.4
"""Beside one that spoils every job, a node that spoils this share of them is tested for."""


@dataclass(frozen=True)
class Case:
    weight: float = 0
    """The evidence as a share of what a quarantine needs."""
    failures: Sequence[tuple[Outcome, float]] = ()
    """Oldest first, each with the chance of it on a sound node."""
    passes: int = 0
    witnessed: bool = False
    """Other nodes have done well meanwhile, so this is no outage and no bad image."""
    effort: int = 0
    """How many failures were looked at."""

    @property
    def is_proven(self) -> bool:
        return self.weight >= 1 and self.witnessed


def case_against(cluster: str, node: str, outcomes: Outcomes) -> Case:
    if not (history := _history(cluster, node, outcomes)):
        return Case()
    cases = [_case(history, panel) for panel in Witnesses.panels(outcomes, history[-1])]
    weakest = min(cases, key=attrgetter("weight"))
    witnessed, effort = all(case.witnessed for case in cases), sum(case.effort for case in cases)
    return replace(weakest, witnessed=witnessed, effort=effort)


def is_worth_hearing(cluster: str, node: str, outcomes: Outcomes) -> bool:
    """Whether it would be convicted if each failure weighed all it can. That is quick to tell."""
    if not (history := _history(cluster, node, outcomes)):
        return False
    witnesses = Witnesses.credible(outcomes, history[-1])
    return _weigh(history, least_chances_of(history, witnesses))[0] >= 1


def _case(history: Sequence[Outcome], witnesses: Witnesses) -> Case:
    chances = chances_of(history, witnesses)
    weight, run = _weigh(history, chances, _is_crowded(history[-1], witnesses.outcomes))
    if not (failures := [(o, chances[o].in_turn) for o in run if o in chances]):
        return Case(effort=len(chances))
    witnessed = _is_witnessed(run, chances, witnesses)
    return Case(weight, failures, len(run) - len(failures), witnessed, len(chances))


def _is_witnessed(
    run: Sequence[Outcome], chances: Mapping[Outcome, Chance], witnesses: Witnesses
) -> bool:
    """A pool that does not do well elsewhere may have a bad image, so its failures count once."""
    failures = [outcome for outcome in run if outcome in chances]
    telling = [failure for failure in failures if chances[failure].alone < _TELLING] or failures
    trouble = Trouble(telling, [outcome for outcome in run if outcome not in chances], witnesses)
    pools = defaultdict[tuple[str, str | None], list[Outcome]](list)
    for failure in telling:
        pools[failure.pool, failure.template].append(failure)
    doubtful = [pool for pool in pools.values() if not trouble.is_its_own(pool[0])]
    if len(doubtful) in (0, len(pools)):
        return not doubtful
    repeats = {failure: EXCUSED for pool in doubtful for failure in pool[1:]}
    return _weigh(run, {**chances, **repeats})[0] >= 1


def _history(cluster: str, node: str, outcomes: Outcomes) -> list[Outcome]:
    """In the order of their beginning: a job from before a fault may pass long after it."""
    latest = outcomes.on_node(cluster, node)[-_WIDEST_WINDOW:]
    # Mishaps that overlap count once, and a large node's would fill the window by themselves.
    window = _WINDOW + sum(not outcome.has_result for outcome in latest)
    return sorted(latest[-window:], key=attrgetter("began"))


def _is_crowded(latest: Outcome, outcomes: Outcomes) -> bool:
    running = outcomes.running_in_pool(latest, _WIDEST_WINDOW)
    return sum(work.node == latest.node for work in running) > _CROWD


def _weigh(
    history: Sequence[Outcome], chances: Mapping[Outcome, Chance], crowded: bool = False
) -> tuple[float, Sequence[Outcome]]:
    wholly, unbroken = _strongest_run(history, chances, 1)
    partly, mixed = _strongest_run(history, chances, _PARTLY_BAD)
    needed = _OVERWHELMING if crowded else _needed(chances[failure] for failure in unbroken)
    return max((wholly / needed, unbroken), (partly / _OVERWHELMING, mixed), key=itemgetter(0))


def _strongest_run(
    history: Sequence[Outcome], chances: Mapping[Outcome, Chance], share: float
) -> tuple[float, Sequence[Outcome]]:
    """The most damning run that ends with the latest outcome, and its weight in nats."""
    total, start = 0.0, 0
    for index, outcome in enumerate(history):
        if outcome.ending is not Ending.PASSED:
            chance = chances[outcome].in_turn
            total += log(1 + share * (1 - chance) / chance)
        elif share == 1 or (total := total + log(1 - share)) <= 0:
            total, start = 0.0, index + 1
    return total, history[start:]


def _needed(failures: Iterable[Chance]) -> float:
    """More, the likelier it is that too few of them were the node's doing, even if it is bad."""
    exactly = [1.0] + [0.0] * (_TOLERATED - 1)  # the chance that just so many were
    for chance in failures:
        one_fewer = [0.0, *exactly[:-1]]
        anyway = chance.alone
        exactly = [a * anyway + b * (1 - anyway) for a, b in zip(exactly, one_fewer, strict=True)]
    return _ENOUGH - log(max(1 - sum(exactly), exp(_ENOUGH - _OVERWHELMING)))
