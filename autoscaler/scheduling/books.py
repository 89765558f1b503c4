"""The scheduler's memory: it takes in news, yields snapshots, and records plans.

This is state without I/O. The service keeps it in step with Redis through `take_changes`, and
tests drive it in virtual time.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

from autoscaler import health
from autoscaler.credits import Ledger, accrue
from autoscaler.credits.accrual import count_job, itemise
from autoscaler.credits.chronicle import Chronicle
from autoscaler.credits.outlook import Outlook
from autoscaler.fleet import Fleet
from autoscaler.fleet.names import runner_prefix
from autoscaler.model.adjustments import Adjustment
from autoscaler.model.changes import Changes, Stored
from autoscaler.model.clusters import ClusterView
from autoscaler.model.controls import Cordon
from autoscaler.model.history import PoolHour
from autoscaler.model.jobs import Job, JobKey, JobState, Rescue
from autoscaler.model.runners import CLUSTER_FAULTS, LEAVING, Farewell, Runner, RunnerState
from autoscaler.model.scale_sets import Notice, NoticeKind, ScaleSetView
from autoscaler.model.timings import Timings
from autoscaler.scheduling import lifecycle, rescue
from autoscaler.scheduling.census import Census
from autoscaler.scheduling.decide import Plan
from autoscaler.scheduling.snapshot import Rotation, Snapshot

GITHUB_QUEUE_LIMIT_SECONDS = 24 * 3600


class Books:
    def __init__(self, stored: Stored, timings: Timings, *, observing: bool = False) -> None:
        self.runners = {runner.name: runner for runner in stored.runners}
        self._census = Census.of(stored.runners)
        self._timings, self._observing = timings, observing
        self._jobs: dict[int, Job] = {}
        self._rescues = dict(stored.rescues)
        self._assignments: dict[JobKey, str] = {}
        self._assigned_at: dict[JobKey, float] = {}
        self._backoffs: dict[tuple[str, str], health.Backoff] = {}
        self.ledger = Ledger(stored.charges, stored.adjustments)
        self._chronicle = Chronicle(stored.history, timings.planning)
        self._rotation = Rotation()
        self._views: Mapping[str, ClusterView] = {}
        self._unreachable_since: dict[str, float] = {}
        self._unserved_since: dict[str, float] = {}
        self._changes = Changes()

    # News

    def hear_job(self, job: Job, now: float) -> None:
        """`job` is the merger of every report so far."""
        if runner := self.runners.get(job.runner_name or ""):
            self._update(lifecycle.after_webhook(runner, job, now), now)
        if job.state is JobState.QUEUED or (self._observing and job.state is JobState.IN_PROGRESS):
            self._jobs[job.id] = job
            self._changes.closed_jobs.discard(job.id)
        elif job.state is not JobState.WAITING:  # closing that could undo its approval's report
            self._close_job(job.id)

    def hear_notices(self, pool: str, notices: Iterable[Notice], now: float) -> None:
        for notice in notices:
            if notice.kind is NoticeKind.ASSIGNED:
                self._assignments[notice.key], self._assigned_at[notice.key] = pool, now
            elif notice.kind is not NoticeKind.AVAILABLE:
                self._drop_assignment(notice.key)
            if (runner := self.runners.get(notice.runner_name or "")) and runner.pool == pool:
                self._update(lifecycle.after_notice(runner, notice, now), now)

    def hear_check(self, job_id: int, answer: JobState | None, now: float) -> None:
        if job := self._jobs.get(job_id):
            checked = rescue.after_check(job, self._rescues.get(job_id), answer, now, self._timings)
            self._update_rescues({job_id: checked})

    def hear_rejection(self, name: str, detail: str, now: float) -> None:
        if runner := self.runners.get(name):
            self._update(lifecycle.retire(runner, Farewell.REJECTED, now, detail), now)

    def hear_deregistration(self, name: str, now: float, *, refused: bool) -> None:
        """GitHub refuses to deregister a runner that has a job."""
        if (runner := self.runners.get(name)) and runner.state in LEAVING:
            done = replace(runner, deregistered=True, stopped_at=runner.stopped_at or now)
            self._update(lifecycle.took_job(runner, now) if refused else done, now)

    def adjust(self, adjustment: Adjustment) -> None:
        self.ledger.adjust(adjustment)
        self._changes.adjustments.append(adjustment)

    def hear_fleet(self, fleet: Fleet, now: float) -> None:
        for edit in self.ledger.edits_in(fleet.accounts, now):
            self.adjust(edit)

    def hear_clusters(self, views: Mapping[str, ClusterView], fleet: Fleet, now: float) -> None:
        """Also bills, since a cluster's word is the only evidence that a runner still costs."""
        before = self._views
        self._views = views
        self._unreachable_since = {
            name: self._unreachable_since.get(name, now)
            for name, view in views.items()
            if not view.reachable
        }
        for runner in list(self.runners.values()):
            if runner.state is RunnerState.GONE:
                self._remember(runner, now)
            elif (view := views.get(runner.cluster)) is None or view.reachable:
                watched = _in_sight(runner, before.get(runner.cluster))
                self._follow(runner, view, now, watched=watched)
        for name, view in views.items():
            if view.reachable:
                self._adopt_strays(name, view, fleet, now)

    def hear_of_runner(self, name: str, view: ClusterView, now: float) -> None:
        """For a caller who knows that nothing else in the cluster has changed."""
        self._follow(self.runners[name], view, now, watched=True)

    # Deciding

    @property
    def work(self) -> Mapping[PoolHour, int]:
        return self._chronicle.history.work

    def snapshot(
        self,
        fleet: Fleet,
        now: float,
        scale_sets: Mapping[str, ScaleSetView],
        cordons: Collection[Cordon] = (),
        *,
        throttled: Collection[str | None] = (),
        outlook: Outlook | None = None,
    ) -> Snapshot:
        self.hear_fleet(fleet, now)
        self._expire(now - GITHUB_QUEUE_LIMIT_SECONDS)
        self._census.forget_registrations(now - self._timings.registration_window)
        self._unserved_since = {
            pool: self._unserved_since.get(pool, now)
            for pool, view in scale_sets.items()
            if view.statistics and view.statistics.assigned_jobs > view.statistics.running_jobs
        }
        return Snapshot(
            now=now,
            fleet=fleet,
            timings=self._timings,
            runners=() if self._observing else tuple(self.runners.values()),
            jobs=tuple(self._jobs.values()),
            rescues=dict(self._rescues),
            assignments=dict(self._assignments),
            scale_sets=scale_sets,
            clusters=self._views,
            unreachable_since=self._unreachable_since,
            cordons=cordons,
            backoffs=dict(self._backoffs),
            balances=self.ledger.balances(fleet.accounts, now),
            durations=self._chronicle.durations(self.runners.values(), now),
            outlook=outlook,
            counted=None if self._observing else self._census.copy(),
            rotation=self._rotation,
            unserved_since=self._unserved_since,
            throttled=throttled,
            observing=self._observing,
        )

    def record(self, plan: Plan, unique_suffix: Callable[[], str]) -> None:
        snapshot = plan.board.snapshot
        fleet, now = snapshot.fleet, snapshot.now
        for placement in plan.placements:
            pool, cluster = placement.pool, placement.cluster
            name = runner_prefix(pool, cluster) + unique_suffix()
            scale_set_id = snapshot.scale_set(pool).id or 0
            runner = lifecycle.new_runner(name, pool, cluster, scale_set_id, fleet, now)
            self._update(replace(runner, passed_over=placement.passed_over), now)
        for name, farewell in plan.retirements.items():
            self._update(lifecycle.retire(self.runners[name], farewell, now), now)
        self._update_rescues(plan.rescues)
        self._rotation = plan.rotation

    def take_changes(self) -> Changes:
        """All that must be stored, in one transaction, before anything is done about it."""
        changes, self._changes = self._changes, Changes()
        return changes

    # Bookkeeping

    def _follow(
        self, runner: Runner, view: ClusterView | None, now: float, *, watched: bool
    ) -> None:
        if view is None or not _in_sight(runner, view):
            # Its cluster or namespace has been taken away, so only GitHub can say that it is done.
            if runner.state is RunnerState.FINISHED or runner.deregistered:
                runner = lifecycle.after_absence(runner, now, watched=False)
        else:
            runner = lifecycle.after_placeholder(runner, view.placeholders.get(runner.name), now)
            if sighting := view.runners.get(runner.name):
                runner = lifecycle.after_sighting(runner, sighting, now)
                if now - runner.billed_until >= self._timings.billing:
                    runner = self._bill(runner, now)
            else:
                runner = lifecycle.after_absence(runner, now, watched=watched)
        self._update(self._closed_if_due(runner, now), now)

    def _remember(self, runner: Runner, now: float) -> None:
        if runner.ended_at is None or now - runner.state_since < self._timings.remembered:
            runner = lifecycle.in_hindsight(runner, now, self._timings)
            self._update(self._closed_if_due(runner, now), now)
        else:
            self._census.remove(self.runners.pop(runner.name))
            self._changes.forgotten.add(runner.name)

    def _closed_if_due(self, runner: Runner, now: float) -> Runner:
        open_bill = runner.state is RunnerState.GONE and runner.ended_at is None
        if not (open_bill and lifecycle.bill_can_close(runner, now, self._timings)):
            return runner
        ended_at = lifecycle.billable_until(runner, now, self._timings)
        return replace(self._bill(runner, now), ended_at=ended_at)

    def _note_job(self, runner: Runner) -> None:
        """Once, when both its job and its end are known, whichever came first."""
        if runner.started_at is not None and runner.ended_at is not None:
            count_job(runner, runner.started_at, self._changes.usage)
            # Starting up is paid for too, but a warm runner's long wait is no part of its job.
            span = (
                max(runner.placed_at, runner.started_at - self._timings.creation),
                runner.ended_at,
            )
            self._chronicle.note_job(runner.pool, *span, self._changes.history)

    def _adopt_strays(self, cluster: str, view: ClusterView, fleet: Fleet, now: float) -> None:
        for name, sighting in view.runners.items():
            known = self.runners.get(name)
            if known and known.state is not RunnerState.GONE:
                continue
            # The name is the test, so that no cluster can claim a runner that is not its own.
            if name.startswith(runner_prefix(sighting.pool, cluster)):
                runner = lifecycle.adopt(sighting, cluster, fleet, now)
                self._update(lifecycle.after_sighting(runner, sighting, now), now)

    def _bill(self, runner: Runner, now: float) -> Runner:
        until = lifecycle.billable_until(runner, now, self._timings)
        billed, charges = accrue(runner, until)
        if charges:
            self.ledger.add(charges)
            self._changes.charges.update(charges)
            itemise(runner, until, self._changes.usage)
            self._chronicle.note_work(
                runner.pool, runner.billed_until, until, self._changes.history
            )
        return billed

    def _update(self, runner: Runner, now: float) -> None:
        before = self.runners.get(runner.name)
        if runner is before or runner == before:
            return
        self.runners[runner.name] = self._changes.runners[runner.name] = runner
        self._changes.forgotten.discard(runner.name)
        if before is not None:
            self._census.remove(before)
        self._census.add(runner)
        if before is None:
            return
        if before.started_at is None or before.ended_at is None:
            self._note_job(runner)
        offer = runner.cluster, runner.pool
        backoff = self._backoffs.get(offer)
        if runner.farewell in CLUSTER_FAULTS and runner.farewell != before.farewell:
            cause = f"{runner.farewell}: {runner.detail}" if runner.detail else f"{runner.farewell}"
            self._backoffs[offer] = health.after_failure(backoff, cause, now, self._timings)
            self._update_rescues(rescue.refund(self._rescues, runner.pool))
        elif backoff and runner.started_at and not before.started_at:
            self._backoffs[offer] = health.after_success(backoff)

    def _update_rescues(self, rescues: Mapping[int, Rescue]) -> None:
        self._rescues |= rescues
        self._changes.rescues |= rescues

    def _expire(self, cutoff: float) -> None:
        for job_id in [job.id for job in self._jobs.values() if job.heard_at < cutoff]:
            self._close_job(job_id)
        for key in [key for key, at in self._assigned_at.items() if at < cutoff]:
            self._drop_assignment(key)

    def _close_job(self, job_id: int) -> None:
        self._jobs.pop(job_id, None)
        self._rescues.pop(job_id, None)
        self._changes.closed_jobs.add(job_id)

    def _drop_assignment(self, key: JobKey) -> None:
        self._assignments.pop(key, None)
        self._assigned_at.pop(key, None)


def _in_sight(runner: Runner, view: ClusterView | None) -> bool:
    return view is not None and view.reachable and runner.namespace not in view.closed
