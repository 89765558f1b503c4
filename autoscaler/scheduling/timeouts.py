"""When a runner without a job has waited long enough for its cluster."""

from autoscaler.fleet import Fleet
from autoscaler.model.runners import RetireReason, Runner, RunnerState
from autoscaler.scheduling.snapshot import Snapshot


def timed_out(runner: Runner, snapshot: Snapshot) -> RetireReason | None:
    fleet, now, timings = snapshot.fleet, snapshot.now, snapshot.timings
    if (since := snapshot.unreachable_since.get(runner.cluster)) is not None:
        gone = now - since >= fleet.unreachable_timeout(runner.cluster)
        return RetireReason.UNREACHABLE if gone else None
    if runner.created and now - (runner.unreserved_since or now) >= timings.reservation:
        return RetireReason.RESERVATION_LOST
    if runner.unschedulable_since is not None:
        return RetireReason.UNSCHEDULABLE if found_no_node(runner, fleet, now) else None
    if runner.state is RunnerState.PLACED and _waited(runner, snapshot) >= timings.creation:
        return RetireReason.NEVER_STARTED
    return _failing_to_start(runner, snapshot) if runner.state is RunnerState.STARTING else None


def found_no_node(runner: Runner, fleet: Fleet, now: float) -> bool:
    """A node that is on its way is waited for, or another cluster would start one as well."""
    patience = fleet.unschedulable_timeout(runner.cluster, runner.pool)
    if runner.scaling_up:
        patience = max(patience, fleet.start_timeout(runner.cluster, runner.pool))
    return now - (runner.unschedulable_since or now) >= patience


def _failing_to_start(runner: Runner, snapshot: Snapshot) -> RetireReason | None:
    fleet, now, cluster = snapshot.fleet, snapshot.now, runner.cluster
    waited = _waited(runner, snapshot)
    if runner.registered_at is None:
        # ARC registers one runner at a time, so in a burst only a standstill shows it dead.
        standstill = now - snapshot.unregistering_since.get(cluster, now)
        if min(waited, standstill) >= fleet.registration_timeout(cluster):
            return RetireReason.UNREGISTERED
    elif waited >= fleet.unschedulable_timeout(cluster, runner.pool):
        observation = snapshot.view(cluster).runners.get(runner.name)
        if observation and observation.pull_failing:
            return RetireReason.IMAGE_PULL
        if observation and not observation.has_pod:  # ARC says nothing of an exceeded quota
            return RetireReason.NO_POD
    return (
        RetireReason.NEVER_STARTED if waited >= fleet.start_timeout(cluster, runner.pool) else None
    )


def _waited(runner: Runner, snapshot: Snapshot) -> float:
    """Until it is registered it needs GitHub and this service, whose outages do not count."""
    since = runner.registered_at or snapshot.excused_until.get(runner.cluster, 0)
    return snapshot.now - max(runner.state_since, since)
