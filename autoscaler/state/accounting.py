"""The part of the state that outlasts runners: charges, past demand and jobs' results."""

from collections import Counter

from autoscaler.credits import Ledger, accrue
from autoscaler.credits.accrual import count_job, itemise
from autoscaler.credits.demand_history import DemandHistory
from autoscaler.model.changes import Changes, Stored
from autoscaler.model.jobs import ResultKey
from autoscaler.model.runners import Runner, RunnerState, replace
from autoscaler.model.timings import Timings
from autoscaler.state import lifecycle
from autoscaler.state.results import result_of


class Accounting:
    """Bills runners and counts their jobs. It returns each runner marked, so nothing
    counts twice.
    """

    def __init__(self, stored: Stored, timings: Timings) -> None:
        self.ledger = Ledger(stored.charges, stored.adjustments)
        self.demand_history = DemandHistory(stored.history, timings)
        self.results = Counter(stored.results)
        self._timings = timings

    def bill(self, runner: Runner, now: float, changes: Changes) -> Runner:
        until = lifecycle.billable_until(runner, now, self._timings)
        billed, charges = accrue(runner, until)
        if charges:
            self.ledger.add(charges)
            changes.charges.update(charges)
            itemise(runner, until, changes.usage)
            self.demand_history.note_work(runner.pool, runner.billed_until, until, changes.history)
        return billed

    def close_if_due(self, runner: Runner, now: float, changes: Changes) -> Runner:
        open_bill = runner.state is RunnerState.GONE and runner.ended_at is None
        if not (open_bill and lifecycle.bill_can_close(runner, now, self._timings)):
            return runner
        ended_at = lifecycle.billable_until(runner, now, self._timings)
        return replace(self.bill(runner, now, changes), ended_at=ended_at)

    def count_result(self, runner: Runner, changes: Changes) -> Runner:
        tally = ResultKey(runner.cluster, runner.pool, result_of(runner, self._timings))
        self.results[tally] += 1
        changes.results[tally] += 1
        return replace(runner, counted=True)

    def note_job(self, before: Runner, runner: Runner, changes: Changes) -> None:
        """Once, when both its job and its end are known, whichever came first."""
        is_new = before.started_at is None or before.ended_at is None
        is_new &= not (
            runner.adopted and runner.counted
        )  # adopted again, after its job was counted
        if is_new and runner.started_at is not None and runner.ended_at is not None:
            count_job(runner, runner.started_at, changes.usage)
            self.demand_history.note_job(runner, runner.ended_at, changes.history)
