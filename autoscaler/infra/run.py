"""Runs the steps of an `infra` command one wave at a time: plan, show, confirm and apply."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from autoscaler.infra.changes import Change, changes_in, finds_nothing
from autoscaler.infra.guards import RefusedError, require_idle
from autoscaler.infra.layers import LayerStep, Unit, Wave
from autoscaler.infra.root import PUBLIC
from autoscaler.infra.stack_set import NotBuiltError, StackSet
from autoscaler.infra.tofu import Json, LayerError, StoppedError


class Status(StrEnum):
    """How far one step of a run got, or how it ended."""

    UNCHANGED = "unchanged"
    PLANNED = "planned"
    WAITING = "waiting"
    APPLIED = "applied"
    DESTROYED = "destroyed"
    DECLINED = "declined"
    REFUSED = "refused"
    FAILED = "failed"
    SKIPPED = "skipped"
    INTERRUPTED = "interrupted"


DONE = (Status.UNCHANGED, Status.APPLIED, Status.DESTROYED)
DRIFT = (Status.PLANNED, Status.WAITING)

_NOTHING_FOUND = "nothing that its state holds was found"


@dataclass
class StepOutcome:
    """One step's status, plan and outputs."""

    step: LayerStep
    status: Status = Status.SKIPPED
    detail: str = ""
    plan: str = ""
    changes: Sequence[Change] = ()
    outputs: Json = field(default_factory=dict)
    """The layer's outputs that are not sensitive."""
    finds_nothing: bool = False


class RunReporter(Protocol):
    """The user interface of a run, which shows progress and plans and asks for approval."""

    def progress(self, unit: Unit, line: str) -> None:
        """Show a line of progress. It may be called from any thread."""

    def show(self, plans: Sequence[StepOutcome]) -> None: ...

    def approves(self, plans: Sequence[StepOutcome]) -> bool: ...


@dataclass
class InfraRun:
    """Plans and applies waves of steps, and records each step's outcome."""

    stack_set: StackSet
    reporter: RunReporter
    parallel: int
    force: bool = False
    outcomes: dict[Unit, StepOutcome] = field(default_factory=dict)

    def plan(self, waves: Sequence[Wave]) -> None:
        for wave in waves:
            self._plan_wave(wave)

    def apply(
        self, waves: Sequence[Wave], before: Callable[[list[Unit]], None] = lambda units: None
    ) -> None:
        """Plan, confirm and apply each wave. `before` is called with the units about to change."""
        self.outcomes = {step.unit: StepOutcome(step) for wave in waves for step in wave}
        for wave in waves:
            self._guard(self._plan_wave(wave))
            if not (plans := [o for o in self.outcomes.values() if o.status is Status.PLANNED]):
                continue
            if not self.reporter.approves(plans):
                for outcome in plans:
                    outcome.status = Status.DECLINED
                return
            before([outcome.step.unit for outcome in plans])
            self._each(self._apply, plans)

    def _plan_wave(self, wave: Wave) -> list[StepOutcome]:
        outcomes = [self.outcomes.setdefault(step.unit, StepOutcome(step)) for step in wave]
        self._each(self._plan, outcomes)
        plans = [outcome for outcome in outcomes if outcome.status is Status.PLANNED]
        self.reporter.show(plans)
        return plans

    def _plan(self, outcome: StepOutcome) -> None:
        step, unit = outcome.step, outcome.step.unit
        earlier = [self.outcomes[each] for each in step.after if each in self.outcomes]
        passable = DONE if step.destroy else (*DONE, *DRIFT)
        if stuck := [o.step.unit for o in earlier if o.status not in passable]:
            outcome.detail = f"it comes after {stuck[0]}"
            return
        values, stack = self.stack_set.values(step), self.stack_set.stack(unit)
        self.reporter.progress(unit, "planning")
        outcome.outputs = self.stack_set.stored(unit).output(PUBLIC) or {}
        if (text := stack.plan(values, destroy=step.destroy)) is None:
            outcome.status = Status.UNCHANGED
        else:
            saved = stack.saved_plan()
            outcome.changes = changes_in(saved, unit.layer)
            outcome.finds_nothing = finds_nothing(saved, stack.stored().state)
            outcome.status, outcome.plan = Status.PLANNED, text
        if outcome.finds_nothing:
            outcome.detail = _NOTHING_FOUND
        elif pending := [o.step.unit for o in earlier if o.status in DRIFT]:
            outcome.detail = f"this may change once {pending[-1]} is applied"

    def _guard(self, plans: Sequence[StepOutcome]) -> None:
        """Run the safety checks before asking for approval.

        `destroy` has just checked for busy runners.
        """
        self._each(self._require_found, plans)
        building = [p for p in plans if p.status is Status.PLANNED and not p.step.destroy]
        self._each(self._require_idle, building)

    def _require_found(self, outcome: StepOutcome) -> None:
        """Refuse a plan that finds none of its resources.

        Applying it would drop from the state resources that may still exist elsewhere.
        """
        if outcome.finds_nothing and not self.force:
            raise RefusedError(
                f"{_NOTHING_FOUND}. Check that the context or the credentials lead to where it "
                "was built. If it is really gone, add --force."
            )

    def _require_idle(self, outcome: StepOutcome) -> None:
        unit, fatal = outcome.step.unit, [c for c in outcome.changes if c.ends_jobs]
        if fatal or (outcome.step.destroy and unit.cluster):
            what = f"{fatal[0].action} {fatal[0].address}" if fatal else f"destroy {unit}"
            require_idle(self.stack_set, unit.cluster, what, force=self.force)

    def _apply(self, outcome: StepOutcome) -> None:
        unit, stack = outcome.step.unit, self.stack_set.stack(outcome.step.unit)
        self._require_idle(outcome)  # again, since the prompt may have waited for hours

        def relay(line: str) -> None:
            if line.startswith("module.layer."):
                self.reporter.progress(unit, line.removeprefix("module.layer."))

        self.reporter.progress(unit, "applying")
        stack.apply(relay)
        if outcome.step.destroy:
            stack.drop_backups()
            outcome.status, outcome.outputs = Status.DESTROYED, {}
        else:
            outcome.status = Status.APPLIED
            outcome.outputs = self.stack_set.stored(unit).output(PUBLIC) or {}

    def _each(self, work: Callable[[StepOutcome], None], outcomes: Iterable[StepOutcome]) -> None:
        """Run `work` on the outcomes in parallel. A failure in one does not stop the others."""

        def attempt(outcome: StepOutcome) -> None:
            before = outcome.status
            try:
                work(outcome)
            except LayerError as error:
                outcome.status = _STATUS_OF.get(type(error), Status.FAILED)
                outcome.detail = str(error)
            if outcome.status is not before:
                self.reporter.progress(outcome.step.unit, outcome.status)

        with ThreadPoolExecutor(self.parallel) as pool:
            list(pool.map(attempt, outcomes))


_STATUS_OF: dict[type[LayerError], Status] = {
    NotBuiltError: Status.WAITING,
    RefusedError: Status.REFUSED,
    StoppedError: Status.INTERRUPTED,
}
