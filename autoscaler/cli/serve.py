"""`autoscaler serve`: run the service."""

import asyncio
import logging
from pathlib import Path
from typing import Annotated

import typer

from autoscaler.cli.options import DEFAULT_ADMIN, FleetPath
from autoscaler.service.config.settings import Address
from autoscaler.telemetry.logs import configure_logs


def serve(
    path: FleetPath,
    listen: Annotated[
        str, typer.Option(metavar="H:P", help="For GitHub's webhooks and the clusters' ARC.")
    ] = "0.0.0.0:8080",
    admin_listen: Annotated[
        str, typer.Option(metavar="H:P", help="Beyond loopback, needs AUTOSCALER_ADMIN_TOKEN.")
    ] = DEFAULT_ADMIN,
    data_dir: Annotated[
        Path, typer.Option(metavar="D", help="For a private Redis, if no AUTOSCALER_REDIS_URL.")
    ] = Path(".autoscaler"),
    observe: Annotated[
        bool, typer.Option("--observe", help="Decide, but contact neither GitHub nor a cluster.")
    ] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Log every change of a runner's state.")
    ] = False,
) -> None:
    """Run the service."""
    public, admin = Address.parse(listen, "--listen"), Address.parse(admin_listen, "--admin-listen")
    configure_logs(logging.DEBUG if verbose else logging.INFO)
    from autoscaler.service.serve import serve

    asyncio.run(serve(path, public, admin, data_dir, observe=observe))
