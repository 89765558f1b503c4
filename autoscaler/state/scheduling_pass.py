"""One scheduling pass, as `serve`, `simulate`, the benchmarks and the tests all run it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from math import inf

from autoscaler.credits.plan import CreditPlan
from autoscaler.model.changes import Changes
from autoscaler.scheduling import Plan, Snapshot, decide
from autoscaler.scheduling.placement import Scorer
from autoscaler.scheduling.scoring import score_clusters
from autoscaler.state.events import Event
from autoscaler.state.fleet_state import Command, FleetState
from autoscaler.state.inputs import PassInputs


def run_pass(
    state: FleetState,
    events: Iterable[Event | Command],
    inputs: PassInputs,
    *,
    name_suffix: Callable[[], str],
    credit_plan: Callable[[Snapshot], CreditPlan | None] = lambda snapshot: None,
    scorer: Scorer = score_clusters,
    max_placements: float = inf,
) -> tuple[Plan, Changes]:
    """Decide what to do. The caller must commit the changes before it carries out the plan."""
    state.apply(events, inputs.now)
    state.advance(inputs)
    snapshot = state.snapshot(inputs)
    snapshot = replace(snapshot, credit_plan=credit_plan(snapshot))
    plan = decide(snapshot, scorer, max_placements=max_placements)
    state.record(plan, name_suffix)
    return plan, state.take_changes()
