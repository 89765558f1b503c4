"""`autoscaler infra`: plan, build and destroy clusters with OpenTofu."""

import os
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from autoscaler.cli.options import AsJson, FleetPath
from autoscaler.cli.output import console, plural, print_json, say, table, text
from autoscaler.errors import UserError
from autoscaler.fleet import load_fleet
from autoscaler.infra.layers import Layer, LayerSelection, Unit
from autoscaler.service.config.settings import Environment

if TYPE_CHECKING:
    from autoscaler.infra.commands import InfraCommand
    from autoscaler.infra.run import StepOutcome
    from autoscaler.infra.stack_set import StackSet

app = typer.Typer(help="Build clusters and the hub with OpenTofu.", no_args_is_help=True)

Clusters = Annotated[
    list[str] | None, typer.Option("--cluster", metavar="NAME", help="Only this one. Repeatable.")
]
Layers = Annotated[list[Layer] | None, typer.Option("--layer", help="Only this one. Repeatable.")]
Folder = Annotated[
    Path | None,
    typer.Option("--dir", metavar="DIR", help="The work folder: .autoscaler/infra beside FLEET."),
]
Parallel = Annotated[
    int, typer.Option(metavar="N", min=1, help="Clusters at once. Allow 1 GB of memory for each.")
]
Timeout = Annotated[
    int, typer.Option(metavar="SECONDS", min=1, help="The longest that one run of tofu may take.")
]
Yes = Annotated[bool, typer.Option("--yes", help="Apply each plan without asking.")]
Force = Annotated[
    bool,
    typer.Option("--force", help="Go on if a cluster cannot be asked, or a layer has vanished."),
]

_PARALLEL, _TIMEOUT = 4, 7200
_DRIFT, _REFUSED, _FAILED, _INTERRUPTED = 1, 2, 3, 130
_EXIT_CODES = {"declined": _DRIFT, "refused": _REFUSED, "failed": _FAILED}


@app.command()
def plan(
    path: FleetPath,
    clusters: Clusters = None,
    layers: Layers = None,
    check: Annotated[bool, typer.Option("--check", help="Exit 1 on any drift.")] = False,
    folder: Folder = None,
    parallel: Parallel = _PARALLEL,
    timeout: Timeout = _TIMEOUT,
    as_json: AsJson = False,
) -> None:
    """Show what `apply` would change."""
    terminal = _Terminal(as_json)
    with _stack_set(path, folder, timeout, terminal) as stack_set:
        command = _command(
            stack_set, LayerSelection(clusters or (), layers or ()), terminal, parallel
        )
        notes = _noted([*command.advice(), *command.orphaned_state_notes()])
        command.plan()
        _conclude(command, notes, as_json, drift_code=_DRIFT if check else 0, waiting_code=0)


@app.command()
def apply(
    path: FleetPath,
    clusters: Clusters = None,
    layers: Layers = None,
    yes: Yes = False,
    force: Force = False,
    folder: Folder = None,
    parallel: Parallel = _PARALLEL,
    timeout: Timeout = _TIMEOUT,
    as_json: AsJson = False,
) -> None:
    """Build the layers from the bottom up. Run it again to resume."""
    terminal, scope = _Terminal(as_json, asks=not yes), LayerSelection(clusters or (), layers or ())
    with _stack_set(path, folder, timeout, terminal) as stack_set:
        command = _command(stack_set, scope, terminal, parallel, force)
        notes = _noted([*command.advice(), *command.orphaned_state_notes()])
        command.apply()
        _conclude(command, notes, as_json)


@app.command()
def destroy(
    path: FleetPath,
    clusters: Clusters = None,
    layers: Layers = None,
    yes: Yes = False,
    force: Force = False,
    folder: Folder = None,
    parallel: Parallel = _PARALLEL,
    timeout: Timeout = _TIMEOUT,
    as_json: AsJson = False,
) -> None:
    """Deregister clusters from the hub, and remove their layers from the top down."""
    terminal, scope = _Terminal(as_json, asks=not yes), LayerSelection(clusters or (), layers or ())
    with _stack_set(path, folder, timeout, terminal) as stack_set:
        command = _command(stack_set, scope, terminal, parallel, force)
        notes = _noted(command.orphaned_state_notes())
        command.destroy()
        _conclude(command, notes, as_json)


@app.command()
def forget(
    path: FleetPath,
    cluster: Annotated[str, typer.Option(metavar="NAME", help="One that has left the fleet file.")],
    yes: Yes = False,
    folder: Folder = None,
    timeout: Timeout = _TIMEOUT,
    as_json: AsJson = False,
) -> None:
    """Deregister a cluster that is gone for good, and stop reporting it. Nothing is destroyed."""
    terminal = _Terminal(as_json, asks=not yes)
    with _stack_set(path, folder, timeout, terminal) as stack_set:
        command = _command(stack_set, LayerSelection(), terminal, parallel=1)
        done = command.forget(cluster)
        notes = _noted([f"{cluster} is forgotten. Its states are kept."] if done else [])
        _conclude(command, notes, as_json)


@app.command()
def migrate(path: FleetPath, folder: Folder = None, timeout: Timeout = _TIMEOUT) -> None:
    """Carry the states over after a change to infra.state."""
    from autoscaler.infra import migration
    from autoscaler.infra.backends import state_location

    with _stack_set(path, folder, timeout, _Terminal(as_json=False)) as stack_set:
        old, new = stack_set.workspace.last_state(), stack_set.fleet.infra.state
        if old is None:
            raise UserError(
                f"{stack_set.workspace.path} knows of no states. Run 'infra plan' with infra.state "
                "as it was, then change it and migrate."
            )
        if not migration.differs(old, new):
            say("infra.state has not changed.")
            return
        for name in migration.migrate(stack_set.tofu, stack_set.workspace, old, new):
            say(f"Stored {name}.")
        say(f"The states are now {migration.describe(new)}.")
        if state_location(old) != state_location(new):
            say(f"The old ones are still {migration.describe(old)}. They hold credentials.")


class _Terminal:
    """Plans go to standard output, unless JSON does. Progress and questions never do."""

    def __init__(self, as_json: bool, asks: bool = False) -> None:
        if asks and not sys.stdin.isatty():
            raise UserError("there is no terminal to ask on. Read 'infra plan', and add --yes.")
        self.as_json, self._asks, self._asking = as_json, asks, False
        self._lock = threading.Lock()

    def progress(self, unit: Unit, line: str) -> None:
        with self._lock, suppress(OSError):
            print(text(f"{unit}: {line}").plain, file=sys.stderr, flush=True)

    def show(self, plans: Sequence["StepOutcome"]) -> None:
        for outcome in plans:
            say(f"\n=== {outcome.step.unit} ===", "bold", stderr=self.as_json)
            say(outcome.plan + "\n", stderr=self.as_json)
        for outcome in plans:
            for change in (change for change in outcome.changes if change.destructive):
                line = f"!! {outcome.step.unit} will {change.action.upper()} {change.address}"
                say(line, "bold red", stderr=self.as_json)

    def approves(self, plans: Sequence["StepOutcome"]) -> bool:
        if not self._asks:
            return True
        units = ", ".join(str(outcome.step.unit) for outcome in plans)
        lost = sum(change.destructive for outcome in plans for change in outcome.changes)
        cost = f" This destroys {plural(lost, 'resource')}." if lost else ""
        say(f"Apply {plural(len(plans), 'plan')} ({units})?{cost} Type yes:", "bold", stderr=True)
        try:
            self._asking = True
            return sys.stdin.readline().strip().lower() == "yes"
        except KeyboardInterrupt:
            return False
        finally:
            self._asking = False

    def on_signal(self) -> None:
        if self._asking:
            raise KeyboardInterrupt
        with suppress(OSError):  # a signal handler may not use a buffered stream
            os.write(2, b"\nStopping: tofu is saving its state. A second Ctrl-C may lose it.\n")


@contextmanager
def _stack_set(
    path: Path, folder: Path | None, timeout: int, terminal: _Terminal
) -> Iterator["StackSet"]:
    from autoscaler.infra.session import open_stack_set
    from autoscaler.infra.tofu import LayerError, StoppedError

    fleet, passphrase = load_fleet(path), Environment().get("STATE_PASSPHRASE")
    folder = folder or path.parent / ".autoscaler/infra"
    try:
        with open_stack_set(fleet, folder, passphrase, timeout, terminal.on_signal) as stack_set:
            yield stack_set
    except LayerError as error:
        say(f"error: {error}", stderr=True)
        raise typer.Exit(_INTERRUPTED if isinstance(error, StoppedError) else _FAILED) from None


def _command(
    stack_set: "StackSet",
    scope: LayerSelection,
    terminal: _Terminal,
    parallel: int,
    force: bool = False,
) -> "InfraCommand":
    from autoscaler.infra.commands import InfraCommand
    from autoscaler.infra.run import InfraRun

    return InfraCommand(InfraRun(stack_set, terminal, parallel, force), scope)


def _noted(notes: list[str]) -> list[str]:
    for note in notes:
        say(f"note: {note}", "yellow", stderr=True)
    return notes


def _conclude(
    command: "InfraCommand",
    notes: list[str],
    as_json: bool,
    *,
    drift_code: int = 0,
    waiting_code: int = _REFUSED,
) -> NoReturn:
    outcomes, drift = list(command.run.outcomes.values()), command.has_drift()
    codes = _EXIT_CODES | {"waiting": waiting_code}
    code = max([drift_code if drift else 0, *(codes.get(o.status, 0) for o in outcomes)])
    if command.run.stack_set.tofu.interrupted:
        code = _INTERRUPTED
    if as_json:
        steps = [_as_json(outcome) for outcome in outcomes]
        print_json({"ok": not code, "drift": drift, "steps": steps, "notes": notes})
    else:
        _summarise(outcomes)
    raise typer.Exit(code)


def _as_json(outcome: "StepOutcome") -> dict[str, object]:
    return {
        "cluster": outcome.step.unit.cluster or None,
        "layer": outcome.step.unit.layer,
        "status": outcome.status,
        "detail": outcome.detail or None,
        "changes": [{"address": c.address, "action": c.action} for c in outcome.changes],
        "outputs": outcome.outputs,
    }


def _summarise(outcomes: Sequence["StepOutcome"]) -> None:
    if not outcomes:
        say("No layer needed a change.")
        return
    rows = []
    for outcome in outcomes:
        counts = Counter(change.action for change in outcome.changes)
        changes = ", ".join(f"{action} {count}" for action, count in sorted(counts.items()))
        if troubled := outcome.status in ("failed", "refused"):
            say(f"\nerror: {outcome.step.unit}: {outcome.detail}", "red", stderr=True)
        rows.append(
            (outcome.step.unit, outcome.status, changes, "" if troubled else outcome.detail)
        )
    say()
    console().print(table(("Layer", "Result", "Changes", "Note"), rows))
