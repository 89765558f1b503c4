"""`autoscaler trace`: write a job history for `simulate`, from the service or from GitHub."""

import os
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from autoscaler.cli.options import DEFAULT_SERVER, Server, admin_client
from autoscaler.cli.output import console, plural, say
from autoscaler.errors import UserError
from autoscaler.fleet.addresses import GitHubScope, parse_scope
from autoscaler.fleet.problems import BadValueError
from autoscaler.model.history import HISTORY_DAYS
from autoscaler.model.traces import TracedJob
from autoscaler.service.config.settings import Environment

if TYPE_CHECKING:
    from rich.progress import Progress

    from autoscaler.github.credentials import Credentials
    from autoscaler.github.rest import Rest

app = typer.Typer(help="Write a job history for 'simulate'.", no_args_is_help=True)

_FETCHED_DAYS = 14
_TIME_FORMATS = ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S%z"]
_FIXES: dict[int | None, str] = {
    401: "Check the token.",
    403: "The token needs to read the repository's Actions.",
    404: "Check the name, and that the token may read the repository's Actions.",
}

Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Default: standard output.")]


@app.command()
def export(
    out: Out = None,
    days: Annotated[
        int, typer.Option(metavar="N", min=1, max=HISTORY_DAYS, help="UTC days, with today.")
    ] = HISTORY_DAYS,
    server: Server = DEFAULT_SERVER,
) -> None:
    """Write the jobs that the service has seen run."""
    client, today = admin_client(server), datetime.now(UTC).date()
    with _output(out) as file:
        with _progress() as bar:
            ages = bar.track(range(days), description="Exporting")
            jobs = [job for age in ages for job in client.traced_jobs(today - timedelta(age))]
        _write(file, jobs)
    say(f"Wrote {plural(len(jobs), 'job')}.", stderr=True)


@app.command()
def fetch(
    repository: Annotated[str, typer.Argument(metavar="OWNER/REPO", help="Or its URL.")],
    out: Out = None,
    days: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=3650, help=f"How far back. Default: {_FETCHED_DAYS}."),
    ] = None,
    since: Annotated[
        datetime | None,
        typer.Option(metavar="DATE", formats=_TIME_FORMATS, help="From this UTC day or time."),
    ] = None,
    until: Annotated[
        datetime | None,
        typer.Option(metavar="DATE", formats=_TIME_FORMATS, help="Up to, not including, this."),
    ] = None,
    api_url: Annotated[
        str | None, typer.Option(metavar="URL", help="For GHES: https://HOST/api/v3.")
    ] = None,
) -> None:
    """Write a repository's finished jobs, from GitHub. Needs only a token."""
    import asyncio

    from autoscaler.github.errors import GitHubError
    from autoscaler.github.rest import Rest
    from autoscaler.service.config.github_route import github_route

    fetching = _Fetch(*_window(days, since, until))
    rest = Rest(_scope(repository, api_url), _credentials(), route=github_route(Environment()))
    with _output(out) as file:
        try:
            asyncio.run(fetching.run(rest))
        except KeyboardInterrupt:
            fetching.keep_part(out)
            raise
        except GitHubError as error:
            fetching.keep_part(out)
            fix = _FIXES.get(error.status, f"Check that {rest.scope.api_url} is up.")
            if error.status in (None, 407):
                fix = rest.route.fix(error, rest.scope.api_url) or fix
            raise UserError(f"{str(error).rstrip('.')}. {fix}") from None
        if not fetching.jobs:
            raise UserError(f"{rest.scope.name} ran no job in that period. Try more --days.")
        _write(file, fetching.jobs)
    say(f"Wrote {plural(len(fetching.jobs), 'job')}.", stderr=True)


class _Fetch:
    def __init__(self, since: int, until: int) -> None:
        self.since, self.reached, self.until = since, since, until
        self.jobs: list[TracedJob] = []

    async def run(self, rest: "Rest") -> None:
        from autoscaler.github.runs import PastRuns

        def waiting(seconds: float, cause: Exception) -> None:
            say(f"Waiting {timedelta(seconds=round(seconds))} ({cause})", stderr=True)

        with _progress() as bar:
            task = bar.add_task("Listing runs", total=self.until - self.since)
            async for created_at, jobs in PastRuns(rest, waiting).jobs(self.since, self.until):
                self.jobs += jobs
                self.reached = created_at
                found = plural(len(self.jobs), "job")
                bar.update(task, completed=created_at - self.since, description=found)

    def keep_part(self, out: Path | None) -> None:
        """Named for its period, so that it replaces neither a whole trace nor an earlier part."""
        from autoscaler.github.runs import iso

        if not self.jobs:
            return
        beside = Path("trace") if out is None or out.is_relative_to("/dev") else out
        period = "-".join(iso(at).replace(":", "") for at in (self.since, self.reached))
        part = beside.with_name(f"{beside.stem}.partial-{period}.csv")
        with _output(part) as file:
            _write(file, self.jobs)
        say(
            f"Stopped early; {part} has the {plural(len(self.jobs), 'job')} so far. Fetch the rest "
            f"with --since {iso(self.reached)} --until {iso(self.until)}, and join the files with "
            "cat.",
            stderr=True,
        )


def _window(days: int | None, since: datetime | None, until: datetime | None) -> tuple[int, int]:
    def seconds(moment: datetime) -> int:
        return max(int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()), 0)

    if days and since:
        raise UserError("--days and --since both say where to start. Keep one.")
    now = int(time.time())
    end = min(seconds(until), now) if until else now
    start = seconds(since) if since else end - (days or _FETCHED_DAYS) * 86400
    if start >= end:
        raise UserError("the period is empty. Give a --since that is before --until and now.")
    return start, end


def _scope(repository: str, api_url: str | None) -> GitHubScope:
    api_url = (api_url or "").rstrip("/")
    # GHES keeps its API under a path, and GitHub's own hosts on a subdomain.
    ghes = api_url.endswith("/api/v3")
    site = api_url.removesuffix("/api/v3") if ghes else api_url.replace("://api.", "://")
    url = repository if "://" in repository else f"{site or 'https://github.com'}/{repository}"
    try:
        scope = parse_scope(url)
    except BadValueError:
        scope = None
    if scope is None or scope.kind != "repos":
        also = ", and --api-url as https://HOST/api/v3" if api_url else ""
        raise UserError(f"that names no repository. Write OWNER/REPO, as in pytorch/vision{also}.")
    return replace(scope, api_url=api_url) if ghes else scope


def _credentials() -> "Credentials":
    from autoscaler.service.config.credentials import github_credentials

    if (own := Environment()).get("GITHUB_TOKEN") or own.get("GITHUB_APP_ID"):
        return github_credentials(own)
    if token := os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN"):
        return github_credentials(Environment({"GITHUB_TOKEN": token}, prefix=""))
    raise UserError(
        "there is no GitHub token. Set AUTOSCALER_GITHUB_TOKEN, GH_TOKEN or GITHUB_TOKEN to one "
        "that may read the repository's Actions; 'gh auth token' prints yours."
    )


def _output(out: Path | None) -> AbstractContextManager[TextIO]:
    from autoscaler.csvio.writing import replacing

    return replacing(out) if out and out != Path("-") else nullcontext(sys.stdout)


def _write(file: TextIO, jobs: list[TracedJob]) -> None:
    from autoscaler.csvio.traces import in_order, write_trace

    write_trace(file, in_order(jobs))


def _progress() -> "Progress":
    from rich.progress import Progress

    screen = console(stderr=True)
    return Progress(console=screen, transient=True, disable=not screen.is_terminal)
