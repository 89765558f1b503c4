"""What must be done to a cluster to make it match the runners' records."""

from collections.abc import Collection, Iterator
from enum import StrEnum

from autoscaler.model.clusters import ENDED, ClusterView, Sighting
from autoscaler.model.runners import ACTIVE, Runner, RunnerState
from autoscaler.model.timings import Timings


class Chore(StrEnum):
    """Most urgent first."""

    RENEW = "renew"
    MARK_BUSY = "mark_busy"
    DELETE = "delete"
    STRIP_FINALIZERS = "strip_finalizers"
    CREATE = "create"
    RESERVE = "reserve"


def chores(
    runners: Collection[Runner], view: ClusterView, now: float, timings: Timings
) -> list[tuple[Chore, Runner]]:
    # A job's pod evicts any placeholder, not only its own. Until the loser has its room back,
    # a newcomer that landed on that node may be standing in it, and must not get a runner.
    contested = {r.node for r in runners if r.unreserved_since and r.created and _wants_room(r)}
    found: dict[Chore, list[Runner]] = {chore: [] for chore in Chore}
    for runner in runners:
        if _wants_room(runner) and runner.name not in view.placeholders:
            found[Chore.RENEW if runner.created else Chore.RESERVE].append(runner)
        if sighting := view.runners.get(runner.name):
            if chore := _upkeep(runner, sighting, now, timings):
                found[chore].append(runner)
        elif runner.state is RunnerState.PLACED:
            reserved = runner.node and not runner.unreserved_since and runner.node not in contested
            if reserved or not runner.needs_placeholder:
                found[Chore.CREATE].append(runner)
    return [(chore, runner) for chore, due in found.items() for runner in due]


def spare_placeholders(runners: Collection[Runner], view: ClusterView) -> Iterator[str]:
    """Those that are done with, that nobody knows of, or that must make way for a new one."""
    wanted = {runner.name for runner in runners if _wants_room(runner)}
    return (name for name, held in view.placeholders.items() if held.broken or name not in wanted)


def runs_by_itself(runner: Runner, sighting: Sighting) -> bool:
    busy = runner.state is RunnerState.BUSY and sighting.marked_busy
    return busy and not (runner.needs_placeholder or sighting.evicted)


def needs_deregistering(runner: Runner, now: float, timings: Timings) -> bool:
    waited = now - runner.state_since
    if runner.state is RunnerState.GONE:
        # A job's end removes a registration. Else only ARC does, and its finalizer can be skipped.
        ended_well = runner.started_at is not None and not runner.mishap
        return not (ended_well or runner.swept) and waited >= timings.teardown
    if runner.state is RunnerState.FINISHED:  # it is ARC's to remove, unless ARC does not
        return not runner.deregistered and waited >= timings.lingering
    return runner.state is RunnerState.RETIRING and not runner.deregistered


def _wants_room(runner: Runner) -> bool:
    return runner.needs_placeholder and runner.state in ACTIVE


def _upkeep(runner: Runner, sighting: Sighting, now: float, timings: Timings) -> Chore | None:
    ended, waited = sighting.phase in ENDED, now - runner.state_since
    if runner.state is RunnerState.BUSY:
        if not sighting.marked_busy:
            return Chore.MARK_BUSY
        # ARC would replace the pod, with spent credentials. It leaves a dying one to its job.
        return Chore.DELETE if sighting.evicted and not sighting.deleting else None
    if sighting.deleting:
        # ARC is not finishing the deletion, as when it cannot reach the gateway.
        harmless = runner.deregistered and (ended or not sighting.has_pod)
        return Chore.STRIP_FINALIZERS if harmless and waited >= timings.silence else None
    if runner.state is RunnerState.FINISHED and (
        ended or runner.mishap or waited >= timings.lingering
    ):
        return Chore.DELETE
    if runner.state is RunnerState.RETIRING and (ended or runner.deregistered):
        return Chore.DELETE
    return None
