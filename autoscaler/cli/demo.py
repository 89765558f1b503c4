"""The `demo` command."""

import asyncio
import logging
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Group
from rich.live import Live

from autoscaler.cli import tables
from autoscaler.cli.options import AsJson
from autoscaler.cli.output import console, print_json, say, table, text
from autoscaler.fleet import load_fleet
from autoscaler.telemetry.logs import configure_logs

if TYPE_CHECKING:
    from autoscaler.sandbox.demo import Frame

_MOST_POOLS_SHOWN = 12


def demo(
    path: Annotated[
        Path | None, typer.Argument(metavar="[FLEET]", help="By default, three clouds.")
    ] = None,
    jobs: Annotated[int, typer.Option(metavar="N", min=1, max=20_000, help="Jobs to run.")] = 300,
    as_json: AsJson = False,
) -> None:
    """Run the real service against a simulated GitHub and simulated clouds."""
    from autoscaler.sandbox.demo import SPEED, run_demo
    from autoscaler.sandbox.demo_fleet import demo_fleet
    from autoscaler.store.private_server import find_server

    fleet = load_fleet(path) if path else demo_fleet(datetime.now(UTC).date())
    configure_logs(logging.ERROR)
    say(
        "The service is real. GitHub and the clouds are simulated on this machine,\n"
        f"and every wait is {SPEED} times shorter.",
        stderr=as_json,
    )
    if not find_server():
        say("No Valkey or Redis server is on PATH, so fakeredis stands in.", stderr=as_json)

    screen = console(stderr=as_json)
    with Live(console=screen, auto_refresh=False, transient=not screen.is_terminal) as live:
        told = 0

        def show(frame: "Frame") -> None:
            nonlocal told
            for event in frame.events[told:]:
                screen.print(text(event, "cyan"))
            told = len(frame.events)
            live.update(_picture(frame), refresh=True)

        frame = asyncio.run(run_demo(fleet, jobs, show))
    if as_json:
        print_json(_summary(frame))
    else:
        if not screen.is_terminal:
            screen.print(_picture(frame))
        _print_summary(frame)
    raise typer.Exit(0 if frame.completed == frame.jobs else 1)


def _picture(frame: "Frame") -> Group:
    rows = (
        (
            cluster["name"],
            tables.state_cell(cluster),
            *tables.runner_cells(cluster),
            frame.clusters[cluster["name"]],
            f"{frame.clusters[cluster['name']] / max(frame.completed, 1):.0%}",
        )
        for cluster in frame.status["clusters"]
    )
    clusters = table(("Cluster", "State", *tables.RUNNER_HEADS, ">Jobs run", ">Share"), rows)
    busiest = sorted(frame.status["pools"], key=lambda pool: -pool["capacity"])[:_MOST_POOLS_SHOWN]
    progress = f"{frame.completed} of {frame.jobs} jobs completed in {frame.seconds:.0f} s"
    return Group(
        "", clusters, "", tables.pools_table({"pools": busiest}), "", text(progress, "bold")
    )


def _summary(frame: "Frame") -> dict[str, object]:
    waits = frame.waits
    return {
        "simulated": True,
        "store": frame.store,
        "jobs": frame.jobs,
        "completed": frame.completed,
        "runners_created": frame.runners_created,
        "clusters": frame.clusters,
        "seconds": round(frame.seconds, 1),
        "wait_median_seconds": round(waits[len(waits) // 2], 2) if waits else None,
        "wait_longest_seconds": round(waits[-1], 2) if waits else None,
        "charged": {account["name"]: account["charged"] for account in frame.status["accounts"]},
        "blocked": _blocked(frame),
    }


def _print_summary(frame: "Frame") -> None:
    say(f"{frame.runners_created} runners were created.")
    if waits := frame.waits:
        median, longest = waits[len(waits) // 2], waits[-1]
        say(f"Half of the jobs waited under {median:.1f} s, and none over {longest:.1f} s.")
    if frame.status["accounts"]:
        say()
        console().print(tables.accounts_table(frame.status))
    for obstacle in _blocked(frame):
        say(obstacle, "yellow")


def _blocked(frame: "Frame") -> list[str]:
    """Why jobs are left, if any are."""
    stuck = {pool["name"] for pool in frame.status["pools"] if pool["queued"]}
    return [
        f"{offer['name']} cannot run on {cluster['name']}: {offer['detail']}."
        for cluster in frame.status["clusters"]
        for offer in cluster["pools"]
        if offer["name"] in stuck and offer["detail"]
    ]
