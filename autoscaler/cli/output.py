"""How commands print. Text from outside is never read as markup or as a terminal's command."""

import json
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from autoscaler.api.endpoint import Reply
from autoscaler.errors import UserError
from autoscaler.fleet import FleetError

_CONTROLS = {code: "\ufffd" for code in (*range(32), *range(127, 160)) if code != ord("\n")}
_PIPED_WIDTH = 200


def console(*, stderr: bool = False) -> Console:
    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, emoji=False, width=_PIPED_WIDTH if piped else None)


def text(value: object, style: str = "") -> Text:
    return Text("" if value is None else str(value).translate(_CONTROLS), style)


def say(value: object = "", style: str = "", *, stderr: bool = False) -> None:
    console(stderr=stderr).print(text(value, style), soft_wrap=True)


def complain(error: UserError) -> None:
    say(error if isinstance(error, FleetError) else f"error: {error}", stderr=True)


def print_json(value: object) -> None:
    print(json.dumps(value.to_json() if isinstance(value, Reply) else value, indent=2))


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Build a table. A heading that starts with '>' marks a right-aligned column."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for head in heads:
        numeric = head.startswith(">")
        result.add_column(head.lstrip(">"), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        result.add_row(*(cell if isinstance(cell, Text) else text(cell) for cell in row))
    return result


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
