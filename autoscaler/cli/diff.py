"""`autoscaler diff`: explain what a change to the fleet file would do."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from autoscaler.cli.options import AsJson
from autoscaler.cli.output import print_json, say
from autoscaler.fleet import CheckResult, check_fleet, read_source


def diff(
    old: Annotated[
        Path, typer.Argument(metavar="OLD", help="The fleet file as it was. It may be missing.")
    ],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The fleet file as it will be.")],
    as_json: AsJson = False,
) -> None:
    """Explain a change to a fleet in Markdown, for a pull request."""
    from autoscaler.gitops.diff import explain, to_markdown  # its solver is slow to import

    before = _read(old) if old.exists() else None
    explanation = explain(before, _read(new))
    if before is None:
        say(f"{old} does not exist.", "yellow", stderr=True)
    elif before.fleet is None:
        say(f"{old} is not valid. 'autoscaler validate' says why.", "yellow", stderr=True)
    if as_json:
        print_json({"changed": explanation.changed} | asdict(explanation))
    else:
        typer.echo(to_markdown(explanation).encode(), nl=False)  # UTF-8 in any locale, for GitHub


def _read(path: Path) -> CheckResult:
    return check_fleet(read_source(path), str(path))
