"""The rule that decides whether a node is bad. docs/concepts/health.md has a worked example.

Each failure adds points by how unlikely it was on a healthy node. A node with enough points is
bad, provided that the rest of its pool did well meanwhile, which rules out an outage.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, log10
from operator import attrgetter

from autoscaler.health.history import OutcomeHistory, same_pool
from autoscaler.health.peers import MIN_CHANCE, PeerResults
from autoscaler.health.work import Ending, Outcome

TALLIES = (6, inf), (10, 0.3)
"""The points that make a node bad, and those that a pass takes away. Either tally is enough.

The first finds a node that fails every job, and the second one that fails only some.
"""
MIN_FAILURES = 5
MAX_COMMIT_POINTS = 4
LONG_STREAK = 16
"""After this many failures in a row, jobs that began before them may rule out an outage."""
MAX_READ, MAX_ASSESSED = 300, 100
"""Of a node's latest outcomes. Pods that were lost together are read, but assessed as one."""
SUSPECT_WEIGHT = 0.4


@dataclass(frozen=True)
class Assessment:
    """The evidence against one node, since its points last stood at zero."""

    weight: float = 0
    """The evidence as a share of what a quarantine needs."""
    failures: Sequence[tuple[Outcome, float]] = ()
    """Oldest first, each with its chance on a healthy node, which is 1 if it added no points."""
    passes: int = 0
    outage_ruled_out: bool = False
    """This is checked only once the weight has reached 1."""
    cost: int = 0
    """How many failures were compared with their peers."""

    @property
    def is_bad(self) -> bool:
        return self.weight >= 1 and self.outage_ruled_out


def assess(cluster: str, node: str, history: OutcomeHistory) -> Assessment:
    """Weighs a node's latest outcomes against those of its peers."""
    peers = PeerResults(history, cluster, node)
    outcomes, lowest = _latest(cluster, node, history)
    if not lowest:
        return Assessment()
    lowest |= _explained_by_commit(outcomes, lowest, peers)
    start = _earliest_start(outcomes, lowest)
    chances: dict[Outcome, float] = {}
    for index, outcome in enumerate(outcomes[start:], start):
        if outcome in lowest:
            counts = lowest[outcome] < 1
            chance = peers.chance_of(outcome, set(outcomes[:index])) if counts else 1
            chances[outcome] = max(chance, _commit_floor(outcome, chances))
    weight, run = _strongest(outcomes[start:], chances)
    failures = [(outcome, chances[outcome]) for outcome in run if outcome in chances]
    ruled_out = weight >= 1 and _outage_ruled_out(run, dict(failures), peers)
    cost = sum(lowest[failure] < 1 for failure in chances)
    return Assessment(weight, failures, len(run) - len(failures), ruled_out, cost)


def could_be_bad(cluster: str, node: str, history: OutcomeHistory) -> bool:
    """Tells cheaply whether the node would have enough points if each failure added the most."""
    outcomes, lowest = _latest(cluster, node, history)
    if _strongest(outcomes, lowest)[0] < 1:
        return False
    lowest |= _explained_by_commit(outcomes, lowest, PeerResults(history, cluster, node))
    return _strongest(outcomes, lowest)[0] >= 1


def _latest(
    cluster: str, node: str, history: OutcomeHistory
) -> tuple[list[Outcome], dict[Outcome, float]]:
    """Returns the node's latest outcomes, and the lowest chance that each failure can have.

    They are sorted by start, because a job from before a fault may pass long after it.
    """
    outcomes = sorted(history.on_node(cluster, node)[-MAX_READ:], key=attrgetter("began"))
    chances, lost_until, repeats = dict[Outcome, float](), -inf, 0
    for failure in [outcome for outcome in outcomes if outcome.ending is not Ending.PASSED]:
        chances[failure] = MIN_CHANCE
        if failure.has_result:
            continue
        if failure.began > lost_until:
            lost_until = failure.ended
        else:  # a reclaimed machine takes all of its pods at once, so they count once
            chances[failure], repeats = 1, repeats + 1
    return outcomes[-(MAX_ASSESSED + repeats) :], chances


def _explained_by_commit(
    outcomes: Sequence[Outcome], lowest: Mapping[Outcome, float], peers: PeerResults
) -> dict[Outcome, float]:
    """Finds the commonest explanation first, since it is cheap and spares most other checks."""
    relevant = outcomes[_earliest_start(outcomes, lowest) :]
    return {o: 1 for o in relevant if o in lowest and peers.commit_explains(o)}


def _earliest_start(outcomes: Sequence[Outcome], lowest: Mapping[Outcome, float]) -> int:
    """Returns the index before which no outcome can be part of either tally."""
    return min(_tally(outcomes, lowest, *tally)[1] for tally in TALLIES)


def _commit_floor(failure: Outcome, chances: Mapping[Outcome, float]) -> float:
    """Returns the lowest chance that keeps the failure's commit within `MAX_COMMIT_POINTS`."""
    used = sum(-log10(c) for other, c in chances.items() if _same_commit(failure, other))
    return float(10 ** min(round(used - MAX_COMMIT_POINTS, 6), 0))


def _same_commit(failure: Outcome, earlier: Outcome) -> bool:
    if Ending.NOT_STARTED in (failure.ending, earlier.ending):
        return False
    # Jobs that ran at the same time may share a commit that no webhook has named. The same job
    # twice at once may come from a stack of pull requests, which share one mistake.
    alike = not failure.branch or failure.name == earlier.name
    shared = failure.commit == earlier.commit or (alike and earlier.ended > failure.began)
    return shared and failure.repository == earlier.repository


def _tally(
    outcomes: Sequence[Outcome], chances: Mapping[Outcome, float], needed: float, per_pass: float
) -> tuple[float, int]:
    """Returns the points as a share of those needed, and the index since which they are above 0."""
    points, start = 0.0, 0
    for index, outcome in enumerate(outcomes, 1):
        if outcome in chances:
            points -= log10(chances[outcome])
        elif (points := points - per_pass) <= 0:
            points, start = 0, index
    return points / needed, start


def _strongest(
    outcomes: Sequence[Outcome], chances: Mapping[Outcome, float]
) -> tuple[float, Sequence[Outcome]]:
    """Returns the weight of the higher tally, and the outcomes that make it up."""
    weight, start = max(_tally(outcomes, chances, *tally) for tally in TALLIES)
    if sum(outcome in chances for outcome in outcomes[start:]) < MIN_FAILURES:
        weight = min(weight, 0.95)
    return weight, outcomes[start:]


def _outage_ruled_out(
    run: Sequence[Outcome], chances: Mapping[Outcome, float], peers: PeerResults
) -> bool:
    """Tells whether enough points remain if each pool that did not do well elsewhere counts once.

    Such a pool may have an outage or a bad image.
    """
    counted = [failure for failure, chance in chances.items() if chance < 1]
    latest, streak = counted[-MIN_FAILURES:], counted[-LONG_STREAK:]
    # A node that fails jobs within seconds is always free, and may leave no new ones to the rest.
    is_long = len(streak) == LONG_STREAK and all(o in chances for o in run[run.index(streak[0]) :])
    healthy = {
        pool
        for pool, like in {same_pool(failure): failure for failure in latest}.items()
        if peers.pool_did_well(like, latest) or (is_long and peers.older_jobs_passed(like, streak))
    }
    remaining, seen = dict(chances), set[Hashable]()
    for failure in counted:
        if (pool := same_pool(failure)) in seen and pool not in healthy:
            remaining[failure] = 1
        seen.add(pool)
    return bool(healthy) and _strongest(run, remaining)[0] >= 1
