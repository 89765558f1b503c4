"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from autoscaler.client import AdminClient
from autoscaler.service.config.settings import Environment

DEFAULT_ADMIN = "127.0.0.1:8081"
DEFAULT_SERVER = f"http://{DEFAULT_ADMIN}"

FleetPath = Annotated[Path, typer.Argument(metavar="FLEET", help="The fleet file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Server = Annotated[
    str,
    typer.Option(metavar="URL", envvar="AUTOSCALER_SERVER", help="The service's admin listener."),
]


def admin_client(server: str) -> AdminClient:
    return AdminClient(server, Environment().get("ADMIN_TOKEN"))
