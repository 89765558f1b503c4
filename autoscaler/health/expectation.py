"""How likely each failure of a node was on a sound one, judging by the same work elsewhere.

The chance is worked out from the clusters that may accuse it and again from all, and the higher
counts. So what happens in a donated cluster may excuse another's node, and never accuses it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf

from autoscaler.health.habits import LEAST_RATE
from autoscaler.health.inquiry import Chance, Inquiry
from autoscaler.health.kinship import are_kin
from autoscaler.health.outage import neighbours
from autoscaler.health.outcomes import Outcomes, around, elsewhere
from autoscaler.health.witnesses import Witnesses
from autoscaler.health.work import Ending, Outcome

_LEAST_MISHAP = 0.02
_LOSSES = 20
_EXCUSED, _LEAST = Chance(1, 1), Chance(LEAST_RATE, LEAST_RATE)


def chances_of(history: Sequence[Outcome], outcomes: Outcomes) -> dict[Outcome, Chance]:
    """For all that did not pass. `history` is one node's, in the order of beginning."""
    commits = defaultdict[tuple[str, str], list[Outcome]](list)
    for outcome in history:
        if outcome.has_result:
            commits[outcome.repository, outcome.commit].append(outcome)
    chances = dict(_of_mishaps(history, outcomes))
    for jobs in commits.values():
        if failures := [job for job in jobs if job.ending is Ending.FAILED]:
            panels = Witnesses.panels(outcomes, failures[0])
            findings = [Inquiry(jobs, history, panel).chances() for panel in panels]
            for failure in failures:
                found = [finding.get(failure, _EXCUSED) for finding in findings]
                chances[failure] = Chance(
                    max(c.alone for c in found), max(c.in_turn for c in found)
                )
    return chances


def least_chances_of(history: Sequence[Outcome], outcomes: Outcomes) -> dict[Outcome, Chance]:
    """None is higher than what `chances_of` would give."""
    failures = [outcome for outcome in history if outcome.ending is not Ending.PASSED]
    plain = (f for f in failures if Witnesses.credible(outcomes, f).plainly_excuse(f))
    return dict.fromkeys(failures, _LEAST) | dict.fromkeys(plain, _EXCUSED)


def _of_mishaps(history: Sequence[Outcome], outcomes: Outcomes) -> Iterator[tuple[Outcome, Chance]]:
    last_ended = -inf
    for index, mishap in enumerate(history):
        if mishap.has_result:
            continue
        if mishap.began <= last_ended:  # a reclaimed machine takes all of its pods at once
            yield mishap, _EXCUSED
            continue
        last_ended = mishap.ended
        endings = [other.ending for other in neighbours(mishap, outcomes)]
        chance = max(endings.count(mishap.ending) / max(len(endings), 1), _LEAST_MISHAP)
        if mishap.ending is Ending.LOST:  # a job that runs out of memory takes its runner with it
            others = elsewhere(around(outcomes.losses_of(mishap), mishap, _LOSSES), mishap)
            witnesses = Witnesses.credible(outcomes, mishap)
            again = sum(are_kin(mishap, o, witnesses) for o in (*history[:index], *others))
            chance = max(chance, again / (again + 1))
        yield mishap, Chance(chance, chance)
