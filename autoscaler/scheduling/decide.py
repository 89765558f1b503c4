"""One scheduling pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

from autoscaler.model.jobs import Job, Rescue
from autoscaler.model.runners import Farewell
from autoscaler.scheduling import rescue
from autoscaler.scheduling.board import Board
from autoscaler.scheduling.demand import Demand, measure
from autoscaler.scheduling.placement import Appraiser, Placement, Placer
from autoscaler.scheduling.reasons import Wait
from autoscaler.scheduling.retirement import retirements
from autoscaler.scheduling.snapshot import Rotation, Snapshot
from autoscaler.scheduling.weights import appraise


@dataclass(frozen=True)
class Plan:
    placements: Sequence[Placement]
    retirements: Mapping[str, Farewell]
    checks: Sequence[Job]
    """Jobs to ask the REST API about, oldest first."""
    rescues: Mapping[int, Rescue]
    """Those that this plan changes."""
    rotation: Rotation

    demands: Mapping[str, Demand]
    waits: Mapping[str, Wait]
    board: Board
    """The fleet with this plan carried out, for explaining it."""


def decide(
    snapshot: Snapshot, appraiser: Appraiser = appraise, *, most_placements: float = inf
) -> Plan:
    demands = measure(snapshot)
    board = Board(snapshot)
    placer = Placer(board, demands, appraiser)
    rotation = placer.place_all(most_placements)

    checks: list[Job] = []
    rescues: dict[int, Rescue] = {}
    for pool, demand in demands.items():
        for job in demand.owed[: placer.placed[pool]]:
            owed = snapshot.rescues[job.id]
            rescues[job.id] = rescue.after_placement(owed, pool, snapshot.now, snapshot.timings)
        # A backlog that waits for room is not stuck, and asking about it would only spend quota.
        if demand.queued and not snapshot.observing and (demand.idle or placer.could_place(pool)):
            checks += rescue.due_for_check(demand, placer.placed[pool], snapshot)
    checks.sort(key=lambda job: job.heard_at)

    retired = retirements(board, demands, placer.waits)
    return Plan(placer.placements, retired, checks, rescues, rotation, demands, placer.waits, board)
