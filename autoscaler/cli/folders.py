"""Writes or checks a folder of generated files, for commands that take `--out` and `--check`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from autoscaler.cli.output import plural, print_json, say
from autoscaler.gitops.folder import Drift, Files, Folder
from autoscaler.manifests.policy import Violation

Check = Annotated[
    bool, typer.Option("--check", help="Write nothing, and exit 1 if the folder is out of date.")
]

_MAX_SHOWN = 20


def fill(
    out: Path,
    command: str,
    files: Files,
    *,
    check: bool,
    as_json: bool,
    notes: Sequence[str] = (),
    violations: Sequence[Violation] = (),
) -> None:
    """Nothing is written while there is a violation, so that none can be committed by oversight."""
    folder = Folder(out, command)
    drift = folder.drift(files) if check or violations else folder.write(files)
    if as_json:
        found = {"notes": notes, "violations": [asdict(violation) for violation in violations]}
        print_json({"files": len(files), "up_to_date": not drift} | asdict(drift) | found)
    else:
        for note in notes:
            say(f"note: {note}", "yellow", stderr=True)
        for violation in violations:
            say(f"against the policy: {violation}", "red", stderr=True)
        if violations:
            say(f"{plural(len(violations), 'violation')} of the policy. Nothing was written.")
        else:
            _report(out, files, drift, check=check)
    raise typer.Exit(1 if violations or (check and drift) else 0)


def _report(out: Path, files: Files, drift: Drift, *, check: bool) -> None:
    if not drift:
        say(f"{out} is up to date: {plural(len(files), 'file')}.")
    elif check:
        lines = [f"{kind}: {out / path}" for kind, paths in asdict(drift).items() for path in paths]
        say("\n".join(lines[:_MAX_SHOWN]), "yellow")
        say(f"{out} differs in {plural(len(lines), 'file')}. Run this again without --check.")
    else:
        counts = (sum(path in files for path in paths) for paths in (drift.missing, drift.changed))
        new, changed = counts
        say(f"Wrote {out}: {new} new, {changed} changed, {len(drift.obsolete)} removed.")
