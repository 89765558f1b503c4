"""What must be done to a cluster to make it match the runners' records."""

from collections.abc import Collection, Iterator
from enum import StrEnum

from autoscaler.fleet.names import runner_prefix
from autoscaler.model.clusters import ENDED, ClusterView, ObservedRunner, Orphan
from autoscaler.model.runners import ACTIVE, LEAVING, Runner, RunnerState
from autoscaler.model.timings import Timings


class Action(StrEnum):
    """The calls to a cluster that a runner can need, with the most urgent first."""

    RENEW = "renew"
    MARK_BUSY = "mark_busy"
    DELETE = "delete"
    STRIP_FINALIZERS = "strip_finalizers"
    CREATE = "create"
    RESERVE = "reserve"


def actions_due(
    runners: Collection[Runner], view: ClusterView, now: float, timings: Timings
) -> list[tuple[Action, Runner]]:
    if not runners:
        return []
    # A job's pod evicts any placeholder, not only its own. Until the loser has its room back,
    # a newcomer that landed on that node may be standing in it, and must not get a runner.
    contested = {r.node for r in runners if r.unreserved_since and r.created and _wants_room(r)}
    found: dict[Action, list[Runner]] = {action: [] for action in Action}
    for runner in runners:
        if _wants_room(runner) and runner.name not in view.placeholders:
            found[Action.RENEW if runner.created else Action.RESERVE].append(runner)
        if observation := view.runners.get(runner.name):
            if action := _upkeep(runner, observation, now, timings):
                found[action].append(runner)
        elif runner.state is RunnerState.PLACED:
            reserved = runner.node and not runner.unreserved_since and runner.node not in contested
            if reserved or not runner.needs_placeholder:
                found[Action.CREATE].append(runner)
    return [(action, runner) for action, due in found.items() for runner in due]


def spare_placeholders(runners: Collection[Runner], view: ClusterView) -> Iterator[str]:
    """Those that are done with, that nobody knows of, or that must make way for a new one."""
    wanted = {runner.name for runner in runners if _wants_room(runner)}
    return (name for name, held in view.placeholders.items() if held.broken or name not in wanted)


def own_orphans(cluster: str, view: ClusterView) -> Iterator[Orphan]:
    """ARC removes a dead runner's job pods only once GitHub misses it, ten minutes later.

    The name is checked because a stock scale set's runner pods are not watched, and so look gone.
    """
    marks = [runner_prefix("x", name).removeprefix("x") for name in (cluster, *view.former_names)]
    return (orphan for orphan in view.orphans if any(mark in orphan.runner for mark in marks))


def unconfirmed_registrations(
    runners: Collection[Runner], now: float, timings: Timings
) -> list[str]:
    """Those to ask the gateway about: some versions of ARC tell only once there is a pod."""
    return [
        runner.name
        for runner in runners
        if runner.state is RunnerState.STARTING
        and runner.registered_at is None
        and now - runner.state_since >= timings.disagreement
    ]


def needs_no_action(runner: Runner, observation: ObservedRunner) -> bool:
    busy = runner.state is RunnerState.BUSY and observation.marked_busy
    return busy and not (runner.needs_placeholder or observation.evicted)


def needs_deregistering(runner: Runner, now: float, timings: Timings) -> bool:
    waited = now - runner.state_since
    if runner.state is RunnerState.GONE:
        # A job's end removes a registration. Else only ARC does, and its finalizer can be skipped.
        ended_well = runner.started_at is not None and not runner.infra_failure
        return not (ended_well or runner.swept) and waited >= timings.teardown
    if runner.state is RunnerState.FINISHED:  # it is ARC's to remove, unless ARC does not
        return not runner.deregistered and (
            waited >= timings.lingering or bool(runner.infra_failure)
        )
    return runner.state is RunnerState.RETIRING and not runner.deregistered


def _wants_room(runner: Runner) -> bool:
    return runner.needs_placeholder and runner.state in ACTIVE


def _upkeep(
    runner: Runner, observation: ObservedRunner, now: float, timings: Timings
) -> Action | None:
    ended, waited = observation.phase in ENDED, now - runner.state_since
    if runner.state is RunnerState.BUSY:
        if not observation.marked_busy:
            return Action.MARK_BUSY
        # ARC would replace the pod, with spent credentials. It leaves a dying one to its job.
        return Action.DELETE if observation.evicted and not observation.deleting else None
    if observation.deleting:
        # ARC is not finishing the deletion, as when it cannot reach the gateway.
        harmless = runner.deregistered and (ended or not observation.has_pod)
        stripped = observation.has_hooks and observation.only_cleanup_left
        due = harmless and not stripped and waited >= timings.silence
        return Action.STRIP_FINALIZERS if due else None
    # GitHub can call a job complete while it runs, and some versions of ARC delete a busy pod.
    if runner.state in LEAVING and (ended or runner.deregistered):
        return Action.DELETE
    if runner.state is RunnerState.FINISHED and runner.infra_failure:
        return Action.DELETE if observation.evicted or not observation.has_pod else None
    return None
