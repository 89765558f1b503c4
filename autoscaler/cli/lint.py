"""`autoscaler lint`: find what ties workflows to one cloud."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autoscaler.cli.options import AsJson
from autoscaler.cli.output import console, plural, print_json, say, text
from autoscaler.errors import UserError
from autoscaler.fleet import load_fleet

if TYPE_CHECKING:
    from autoscaler.portability.placement import JobPlacement
    from autoscaler.portability.run import LintReport

_STYLES = {"error": "red", "warning": "yellow", "note": "dim"}
_WITHOUT_CLUSTERS = {
    "served": "no cluster",
    "unserved": "no pool serves it",
    "hosted": "GitHub's runners",
    "other": "runners outside the fleet",
    "unknown": "unknown until it runs",
    "elsewhere": "decided by a workflow that was not read",
}


class Format(StrEnum):
    """The forms in which `lint` can print its findings."""

    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"


def lint(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Repositories, folders, workflows or scripts."),
    ],
    fleet: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Check labels, and say where each job can run."),
    ] = None,
    other_runners: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="A label of runners outside the fleet. Repeatable."),
    ] = None,
    form: Annotated[
        Format | None, typer.Option("--format", help="The default is text.", case_sensitive=False)
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Leave out the findings that it lists.")
    ] = None,
    write_baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="List today's findings there, and exit 0.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find what ties workflows to one cloud. Exits 1 on an error or a warning."""
    from autoscaler.portability import baseline as baselines  # they compile many patterns
    from autoscaler.portability import formats, run

    if as_json and form not in (None, Format.JSON):
        raise UserError(f"--json contradicts --format {form}. Give one of them.")
    known = baselines.read_baseline(baseline) if baseline and not write_baseline else ()
    report = run.lint(paths, load_fleet(fleet) if fleet else None, known, other_runners or ())
    if write_baseline:
        baselines.write_baseline(write_baseline, report.findings)
        say(f"Wrote {plural(len(report.findings), 'finding')} to {write_baseline}.", stderr=True)
        report.baselined, report.findings = len(report.findings), []
    if as_json or form is Format.JSON:
        print_json(formats.as_json(report))
    elif form is Format.SARIF:
        print_json(formats.as_sarif(report))
    else:
        _print(report, annotate=form is Format.GITHUB)
    raise typer.Exit(1 if report.failing else 0)


def _print(report: "LintReport", annotate: bool) -> None:
    from autoscaler.portability.formats import annotation, counts, path_of

    screen = console()
    for found in report.findings:
        if annotate:
            print(text(annotation(found)).plain)
            continue
        head = f"{path_of(found)}:{found.place.line}: {found.severity}: {found.rule}"
        line = _inert(f"{head}: {found.message}. {found.fix}")
        screen.print(text(line, _STYLES[found.severity]), soft_wrap=True)
    for one in report.placements:
        screen.print(
            text(_inert(f"{path_of(one)}:{one.place.line}: {_where(one)}")), soft_wrap=True
        )
    totals = [plural(count, severity) for severity, count in counts(report).items()]
    accepted = {"suppressed": report.suppressed, "in the baseline": report.baselined}
    totals += [f"{count} {how}" for how, count in accepted.items() if count]
    say(f"Read {plural(report.files, 'file')}: {', '.join(totals)}.")


def _where(one: "JobPlacement") -> str:
    labels = f" ({one.request})" if str(one.request) else ""
    clusters = ", ".join(one.clusters) or _WITHOUT_CLUSTERS[one.status]
    risk = f"; it would fail on {', '.join(one.unsuitable)}" if one.unsuitable else ""
    return f"job {one.job}{labels}: {clusters}{risk}"


def _inert(line: str) -> str:
    """A runner obeys a line of its log that starts with '::' or holds '##['."""
    line = line.replace("\n", " ").replace("##[", "## [")
    return f"./{line}" if line.lstrip().startswith("::") else line
