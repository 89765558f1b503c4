"""The `autoscaler` program. Commands import what they need when run, so each starts quickly."""

import io
import sys

from autoscaler.cli.app import app
from autoscaler.cli.output import complain
from autoscaler.errors import UserError


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a job's name, in an ASCII locale
    try:
        app(prog_name="autoscaler")
    except UserError as error:
        complain(error)
        sys.exit(2)
