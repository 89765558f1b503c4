"""Opens a GitHub issue exactly once, however often the attempt is repeated."""

from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from autoscaler.github.budget import Priority
from autoscaler.github.errors import GitHubError
from autoscaler.github.rest import Rest

_PAGE, _MAX_PAGES = 100, 10
_CLOCK_SKEW_SECONDS = 300


async def open_issue(
    rest: Rest, repository: str, title: str, body: str, *, key: str, tried_since: float | None
) -> None:
    """Opens an issue, unless an earlier attempt whose answer was lost has already done so."""
    path, marker = f"/repos/{quote(repository)}/issues", f"<!-- autoscaler-report {key} -->"
    what = f"opening an issue in {repository}"
    if tried_since is None or not await _has(rest, what, path, marker, tried_since):
        issue = {"title": title, "body": f"{body}\n\n{marker}"}
        await rest.send(what, "POST", path, Priority.CHECK, body=issue)


async def _has(rest: Rest, what: str, path: str, marker: str, since: float) -> bool:
    moment = datetime.fromtimestamp(since - _CLOCK_SKEW_SECONDS, UTC)
    query = {"state": "all", "since": f"{moment:%Y-%m-%dT%H:%M:%SZ}", "per_page": _PAGE}
    for page in range(1, _MAX_PAGES + 1):
        listed = f"{path}?{urlencode(query | {'page': page})}"
        response = await rest.send(what, "GET", listed, Priority.CHECK)
        try:
            bodies = [issue.get("body") or "" for issue in response.json()]
        except (ValueError, TypeError, AttributeError):
            raise GitHubError(f"{what}: the answer is not GitHub's JSON") from None
        if any(marker in body for body in bodies):
            return True
        if len(bodies) < _PAGE:
            break
    return False
