"""`autoscaler maintenance`: plan windows, and take every cluster through a hook."""

import shutil
import signal
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from autoscaler.api.endpoint import NoFields
from autoscaler.api.maintenance import (
    ADD_WINDOW,
    CANCEL_TRAIN,
    GET_TIMETABLE,
    REMOVE_WINDOW,
    RESUME_TRAIN,
    Horizon,
    NewWindow,
    PlannedWindow,
    Resumption,
    TrainReport,
    TrainState,
    WindowId,
    WindowReport,
)
from autoscaler.cli.maintenance_runner import MaintenanceRunner
from autoscaler.cli.options import DEFAULT_SERVER, AsJson, Server, admin_client
from autoscaler.cli.output import console, print_json, say, table
from autoscaler.cli.qualify import (
    DEFAULT_FLEET,
    FleetOption,
    KubeconfigOption,
    PrometheusOption,
    Qualifier,
)
from autoscaler.errors import UserError

app = typer.Typer(help="Plan maintenance, and take every cluster through it.", no_args_is_help=True)


@app.command()
def plan(
    days: Annotated[int, typer.Option(min=1, max=366, help="How far to look ahead.")] = 35,
    server: Server = DEFAULT_SERVER,
    as_json: AsJson = False,
) -> None:
    """Show the timetable: windows from every source, and the train."""
    reply = admin_client(server).call(GET_TIMETABLE, Horizon(days=days))
    if as_json:
        print_json(reply)
        return
    if windows := reply.windows:
        heads = ("Where", "Placement stops", "Starts (UTC)", "Ends", "From", "Reason")
        console().print(table(heads, map(_row, windows)))
    else:
        say("No window is planned.")
    for window in (window for window in windows if window.pauses):
        pools = ", ".join(window.pauses)
        say(f"At {_short(window.starts)}, no cluster is open for {pools}.", "yellow")
    if reply.train:
        say("\n" + "\n".join(_describe_train(reply.train)))
    if coming := reply.next_train:
        say(f"\nThe next train is due at {_short(coming.departs)} UTC.")
        rows = ((s.cluster, _short(s.by), f"{s.drain_seconds / 60:.0f} min") for s in coming.stops)
        console().print(table(("Cluster", "Reached by", ">Longest drain"), rows))
        for cluster, why in coming.skipped.items():
            say(f"It will skip {cluster}: {why}.", "yellow")


@app.command()
def add(
    cluster: Annotated[str, typer.Argument(metavar="CLUSTER")],
    duration: Annotated[str, typer.Option("--for", metavar="DURATION", help="Such as 4h.")],
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as '2026-03-01 02:00', in UTC. Or now.")
    ] = None,
    node: Annotated[str | None, typer.Option(metavar="NAME", help="Only this node.")] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Shown by status and explain.")] = "",
    server: Server = DEFAULT_SERVER,
    as_json: AsJson = False,
) -> None:
    """Add a window. Placement stops early enough for jobs to end before it."""
    if not duration.strip()[-1:].isalpha():  # or it would be seconds
        raise UserError("--for needs a unit, as in --for 90m or --for 4h.")
    starts = None if at == "now" else at
    request = NewWindow(cluster=cluster, node=node, starts=starts, duration=duration, reason=reason)
    _show_window("Added", admin_client(server).call(ADD_WINDOW, request), as_json)


@app.command()
def remove(
    window: Annotated[str, typer.Argument(metavar="ID")],
    server: Server = DEFAULT_SERVER,
    as_json: AsJson = False,
) -> None:
    """Remove a window that was added, or end it early."""
    _show_window("Removed", admin_client(server).call(REMOVE_WINDOW, WindowId(id=window)), as_json)


@app.command()
def run(
    hook: Annotated[
        list[str],
        typer.Argument(metavar="-- HOOK...", help="A command, in which {cluster} is filled in."),
    ],
    now: Annotated[bool, typer.Option("--now", help="Depart even if no train is due.")] = False,
    fleet: FleetOption = DEFAULT_FLEET,
    kubeconfig: KubeconfigOption = None,
    prometheus: PrometheusOption = None,
    reports: Annotated[
        Path, typer.Option(metavar="DIR", help="Where qualification reports go.")
    ] = Path(),
    server: Server = DEFAULT_SERVER,
    as_json: AsJson = False,
) -> None:
    """Drive a train that is due or under way. Exits 1 if it halts, or skips a cluster."""
    if "{cluster}" not in hook[0] and not shutil.which(hook[0]):
        raise UserError(f"there is no program '{hook[0]}'. Put the hook's words apart, after --.")
    client = admin_client(server)
    for how in (signal.SIGTERM, signal.SIGHUP):  # so that the hook is stopped too
        if signal.getsignal(how) is not signal.SIG_IGN:  # as under nohup
            signal.signal(how, signal.default_int_handler)
    qualifier = Qualifier(fleet, client, kubeconfig, prometheus)
    qualifier.check_before_a_train(reports)
    train = MaintenanceRunner(client, hook, partial(qualifier.failure_of, folder=reports)).run(
        now=now
    )
    _show_train(TrainState(train=train), as_json)
    raise typer.Exit(1 if train and (train.halted or train.skipped) else 0)


@app.command()
def resume(
    skip: Annotated[
        bool, typer.Option("--skip", help="Put the cluster back as it is, and go to the next.")
    ] = False,
    server: Server = DEFAULT_SERVER,
    as_json: AsJson = False,
) -> None:
    """Clear a halt, so that the next 'maintenance run' repeats the step that failed."""
    _show_train(admin_client(server).call(RESUME_TRAIN, Resumption(skip=skip)), as_json)


@app.command()
def cancel(server: Server = DEFAULT_SERVER, as_json: AsJson = False) -> None:
    """End the train, and put back the cluster that it holds."""
    _show_train(admin_client(server).call(CANCEL_TRAIN, NoFields()), as_json)


def _show_window(what: str, window: WindowReport, as_json: bool) -> None:
    if as_json:
        print_json(window)
    else:
        when = f"from {_short(window.starts)} to {_short(window.ends)} UTC"
        say(f"{what} window {window.id}: {_where(window)}, {when}.")


def _show_train(reply: TrainState, as_json: bool) -> None:
    if as_json:
        print_json(reply)
    else:
        say("\n".join(_describe_train(reply.train)) if reply.train else "No train is due.")


def _describe_train(train: TrainReport) -> Iterator[str]:
    subject = f"The train of {_short(train.departed_at)}"
    if train.halted:
        yield f"{subject} has halted: {train.halted}."
        yield "Mend that, then run 'autoscaler maintenance resume' and 'maintenance run'."
    elif train.step == "arrived":
        yield f"{subject} has arrived."
    else:
        where = f" at {train.cluster}" if train.cluster else ""
        why = f": {train.waiting_for}" if train.waiting_for else ""
        yield f"{subject} is{where} in the step '{train.step}'{why}."
        if not train.attended:
            yield "It goes on with 'autoscaler maintenance run'."
    for label, clusters in (("Visited", train.visited), ("Ahead", train.ahead)):
        if clusters:
            yield f"{label}: {', '.join(clusters)}"
    yield from (f"Skipped {cluster}: {why}." for cluster, why in train.skipped.items())


def _row(window: PlannedWindow) -> tuple[str, ...]:
    times = map(_short, (window.placement_stops, window.starts, window.ends))
    source = " ".join(filter(None, (window.source, window.id)))
    return _where(window), *times, source, window.reason


def _where(window: WindowReport) -> str:
    return " node ".join(filter(None, (window.cluster, window.node)))


def _short(moment: str | None) -> str:
    return moment[:16].replace("T", " ") if moment else "further notice"
