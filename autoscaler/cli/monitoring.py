"""`autoscaler monitoring`: write the collectors' configurations, the alerts and the dashboards."""

from pathlib import Path
from typing import Annotated

import typer

from autoscaler.cli.folders import Check, fill
from autoscaler.cli.options import AsJson, FleetPath
from autoscaler.cli.output import say
from autoscaler.fleet import load_fleet


def monitoring(
    path: FleetPath,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    check: Check = False,
    as_json: AsJson = False,
) -> None:
    """Write the collectors' configurations, the alerts and the dashboards."""
    from autoscaler.gitops.grafana_files import grafana_files
    from autoscaler.observability.alerts import alert_files, alert_notes
    from autoscaler.observability.collectors import (
        CollectorSettings,
        collector_files,
        collector_notes,
    )

    fleet = load_fleet(path)
    for note in (*collector_notes(fleet), *alert_notes(fleet)):
        say(f"note: {note}.", "yellow", stderr=True)
    folders = {
        "collectors": collector_files(fleet, CollectorSettings.of(fleet)),
        "alerts": alert_files(fleet, fleet.monitoring.runbook_url),
        "dashboards": grafana_files(),
    }
    files = {f"{name}/{at}": text for name, held in folders.items() for at, text in held.items()}
    fill(out, "monitoring", files, check=check, as_json=as_json)
