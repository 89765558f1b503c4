"""Idle runners that GitHub gives no job to, although jobs wait. Each only blocks a new one."""

from math import inf

from autoscaler.model.runners import LEAVING, Farewell, Runner
from autoscaler.model.timings import Timings, doubling
from autoscaler.scheduling.demand import Demand
from autoscaler.scheduling.reasons import Wait
from autoscaler.scheduling.snapshot import Snapshot

_LONGEST_WAIT = 16  # times the first


def pickup_timeout(timings: Timings) -> float:
    """GitHub takes a minute to give up on handing a job to a dead runner."""
    return 2 * timings.silence


def unassigned(
    pool: str, demand: Demand, wait: Wait | None, snapshot: Snapshot
) -> dict[str, Farewell]:
    statistics = snapshot.scale_set(pool).statistics
    timeout = pickup_timeout(snapshot.timings)
    if statistics and statistics.idle_runners == 0:
        farewell = Farewell.OFFLINE
    else:
        # If new runners get no job either, the job is stuck at GitHub, and more will not help.
        rounds = snapshot.replacement_rounds.get(pool, 0)
        farewell, timeout = Farewell.SPURNED, doubling(timeout, rounds + 1, most=_LONGEST_WAIT)
    if overdue := [r.name for r in demand.idle if _passed_over_for(r, snapshot) >= timeout]:
        return dict.fromkeys(overdue, farewell)
    if demand.owed and wait in (Wait.NO_CLUSTER, Wait.POOL_MAX_RUNNERS) and not demand.on_its_way:
        others = snapshot.census.not_busy.values()
        if not any(r.pool == pool and r.state in LEAVING for r in others):
            oldest = min(demand.idle, key=lambda runner: (runner.state_since, runner.name))
            return {oldest.name: Farewell.SPURNED}
    return {}


def _passed_over_for(runner: Runner, snapshot: Snapshot) -> float:
    """The time in which jobs have waited, it has been idle, and GitHub has been up."""
    waiting_since = snapshot.unserved_since.get(runner.pool, inf)
    excused_until = snapshot.excused_until.get(runner.cluster, 0)
    return snapshot.now - max(runner.state_since, waiting_since, excused_until)
