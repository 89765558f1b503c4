"""`autoscaler import`: turn stock ARC's scale sets into a fleet file."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from autoscaler.cli.options import AsJson
from autoscaler.cli.output import plural, print_json, say
from autoscaler.csvio.writing import replacing
from autoscaler.errors import UserError
from autoscaler.migration.importing import (
    DEFAULT_GROUP,
    STDIN,
    InputFile,
    Note,
    NoteKind,
    import_fleet,
)

_DEFAULT_CLUSTER = "main"
_CLUSTER = re.compile(r"[A-Za-z0-9][\w.-]{0,99}", re.ASCII)
_SUFFIXES = (".yaml", ".yml", ".json")
_MAX_MIB = 32
_MAX_SUBJECTS = 6
_HEADINGS = {
    NoteKind.LEFT_OUT: "Not carried over",
    NoteKind.CHANGED: "Changed",
    NoteKind.MERGED: "Merged",
    NoteKind.TO_DO: "To do",
}


def import_arc(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="CLUSTER=FILE...",
            help="AutoscalingRunnerSets or their Helm values: a file, a folder, or - for stdin.",
        ),
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The fleet file to write, or - to print it.")
    ] = Path("fleet.yaml"),
    force: Annotated[bool, typer.Option("--force", help="Replace that file if it exists.")] = False,
    runner_group: Annotated[
        str, typer.Option(metavar="NAME", help="A new runner group, for the fleet's scale sets.")
    ] = DEFAULT_GROUP,
    prefix: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT", help="A sponsor's prefix, such as 'lf.', in place of a guess."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Turn stock ARC's scale sets into a fleet file."""
    printing = str(out) == "-"
    out = out / "fleet.yaml" if out.is_dir() else out
    if not printing and not force and out.is_file():
        raise UserError(f"{out} exists, and is left as it is. Name another --out, or add --force.")
    if not runner_group.strip():
        raise UserError(f"--runner-group is empty. Name one, such as {DEFAULT_GROUP}.")
    sources = [source for argument in inputs for source in _sources(argument)]
    if not printing and any(Path(source.file).resolve() == out.resolve() for source in sources):
        raise UserError(f"{out} is one of the inputs, and is left as it is. Name another --out.")
    imported = import_fleet(sources, runner_group.strip(), prefix or None)

    if not printing:
        with replacing(out) as file:
            file.write(imported.text)
    if as_json:
        pools = {
            pool: [{"cluster": s.cluster, "name": s.name, "file": s.file} for s in sets]
            for pool, sets in imported.pools.items()
        }
        written = {"file": None if printing else str(out), "fleet": imported.text}
        print_json(written | {"pools": pools, "notes": [asdict(n) for n in imported.notes]})
        return
    if printing:
        print(imported.text, end="")
    _print(imported.notes, stderr=printing)
    sets = plural(sum(map(len, imported.pools.values())), "scale set")
    size = plural(len(imported.pools), "pool"), plural(len(imported.fleet.clusters), "cluster")
    result = f"{sets} as {' on '.join(size)}."
    say(f"Imported {result}" if printing else f"Wrote {out}: {result}", stderr=printing)


def _sources(argument: str) -> Iterator[InputFile]:
    cluster, named, place = argument.partition("=")
    if not named or Path(argument).exists():
        cluster, place = _DEFAULT_CLUSTER, argument
    if not _CLUSTER.fullmatch(cluster) or not place:
        raise UserError(
            f"'{argument}' is neither a file nor CLUSTER=FILE. "
            "A cluster's name has only letters, digits, dots, dashes and underscores."
        )
    if place == "-":
        yield _bounded(cluster, STDIN, sys.stdin.buffer.read(_MAX_MIB * 2**20 + 1))
        return
    top = Path(place).expanduser()  # a shell leaves the ~ after an = alone
    within = (
        path
        for path in sorted(top.rglob("*"))
        if path.suffix.lower() in _SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(top).parts)
    )
    for path in within if top.is_dir() else [top]:
        try:
            with path.open("rb") as file:
                yield _bounded(cluster, str(path), file.read(_MAX_MIB * 2**20 + 1))
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}. Check the path.") from None


def _bounded(cluster: str, file: str, content: bytes) -> InputFile:
    if len(content) > _MAX_MIB * 2**20:
        raise UserError(f"{file} is over {_MAX_MIB} MiB. Export one namespace at a time.")
    return InputFile(cluster, file, content)


def _print(notes: Sequence[Note], *, stderr: bool) -> None:
    for kind, group in groupby(notes, lambda note: note.kind):
        say(_HEADINGS[kind], "bold", stderr=stderr)
        for note in group:
            say(f"  {note.message}", "yellow" if kind is NoteKind.LEFT_OUT else "", stderr=stderr)
            if subjects := ", ".join(note.subjects[:_MAX_SUBJECTS]):
                more = len(note.subjects) - _MAX_SUBJECTS
                say(
                    f"    {subjects}{f' and {more} more' if more > 0 else ''}", "dim", stderr=stderr
                )
    say(stderr=stderr)
