"""Idle runners that GitHub gives no job to, although jobs wait. Each only blocks a new one."""

from autoscaler.model.runners import LEAVING, RetireReason, Runner
from autoscaler.model.timings import Timings, doubling
from autoscaler.scheduling.demand import Demand
from autoscaler.scheduling.reasons import Wait
from autoscaler.scheduling.snapshot import Replacements, Snapshot

_MAX_WAIT = 16  # times the first


def pickup_timeout(timings: Timings) -> float:
    """GitHub takes a minute to give up on handing a job to a dead runner."""
    return 2 * timings.silence


def unassigned(
    pool: str, demand: Demand, wait: Wait | None, snapshot: Snapshot
) -> dict[str, RetireReason]:
    statistics = snapshot.scale_set(pool).statistics
    offline = statistics is not None and statistics.idle_runners == 0
    # If new runners get no job either, the job is stuck at GitHub, and more will not help.
    past = Replacements() if offline else snapshot.replacements.get(pool, Replacements())
    if pool in snapshot.unserved_since and (
        overdue := [runner.name for runner in demand.idle if _is_overdue(runner, past, snapshot)]
    ):
        return dict.fromkeys(overdue, RetireReason.OFFLINE if offline else RetireReason.SPURNED)
    if demand.owed and wait in (Wait.NO_CLUSTER, Wait.POOL_MAX_RUNNERS) and not demand.on_its_way:
        others = snapshot.runner_index.not_busy.values()
        if not any(r.pool == pool and r.state in LEAVING for r in others):
            oldest = min(demand.idle, key=lambda runner: (runner.state_since, runner.name))
            return {oldest.name: RetireReason.SPURNED}
    return {}


def _is_overdue(runner: Runner, past: Replacements, snapshot: Snapshot) -> bool:
    """Only that time counts in which jobs have waited, it has been idle, and GitHub has been up."""
    excused_until = snapshot.excused_until.get(runner.cluster, 0)
    since = max(runner.state_since, snapshot.unserved_since[runner.pool], excused_until)
    its_round = past.rounds + (runner.placed_at >= past.last_at)
    timeout = doubling(pickup_timeout(snapshot.timings), its_round, most=_MAX_WAIT)
    return snapshot.now - since >= timeout
