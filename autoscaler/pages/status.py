"""Renders the status page, with a Content-Security-Policy that allows only its own script."""

import base64
import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.resources import files
from math import ceil
from typing import Any, NamedTuple

from autoscaler.api.statements import Credit
from autoscaler.pages.burn_down import burn_down
from autoscaler.pages.charts import TimeChart, time_of
from autoscaler.pages.overview import Overview
from autoscaler.pages.rendering import render

_STALE_SECONDS = 15
_MAX_POINTS = 100  # of a line, in a chart some 300 pixels wide
_HUES = 7  # the eighth is grey
_BETWEEN_TAGS = re.compile(r">\n\s*<")


class Page(NamedTuple):
    """A rendered status page, with its Content-Security-Policy."""

    html: str
    policy: str
    """The policy travels with the HTML, since replicas may run different versions."""


def status_page(
    overview: Overview, credit: Mapping[str, Credit], age: float, *, paused: bool
) -> Page:
    now, names = time_of(overview.status.at), [c.name for c in overview.status.clusters]
    accounts = [
        dict(account) | _forecast(credit.get(account.name), now) for account in overview.accounts
    ]
    values: dict[str, Any] = (
        dict(overview.status)
        | vars(overview)
        | {
            "accounts": accounts,
            "hues": {name: n for n, name in enumerate(names)} if len(names) <= _HUES else {},
            "stale": paused or age > _STALE_SECONDS,
        }
    )
    return _page("status/fleet.html", **values)


def trouble_page(message: str, *, passing: bool) -> Page:
    return _page("status/trouble.html", "", message=message, passing=passing)


def _forecast(credit: Credit | None, now: float) -> dict[str, object]:
    """Builds an account's chart and forecasts from its statement, which says when
    grants run out.
    """
    if not credit or not credit.grants or credit.balance_unknown:
        return {"chart": None, "forecasts": []}
    ahead = sorted((g for g in credit.grants if g.left), key=lambda grant: grant.expires)
    return {"chart": _thinned(burn_down(credit, now)), "forecasts": ahead}


def _thinned(chart: TimeChart) -> TimeChart:
    def thinned(points: int) -> slice:
        step = ceil(points / _MAX_POINTS) or 1
        return slice((points - 1) % step, None, step)  # the last, which is today's, stays

    lines = [line._replace(points=line.points[thinned(len(line.points))]) for line in chart.lines]
    return replace(chart, lines=lines, max_dates=4)


def _page(template: str, currency: str, **values: object) -> Page:
    style, script = _asset("style.css", "status/status.css"), _asset("status/live.js")
    policy = (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    )
    html = render(template, currency, style=style, script=script, edition=_digest(policy), **values)
    # With no text between rows, the script can remove one and leave its neighbours untouched.
    return Page(_BETWEEN_TAGS.sub("><", html), policy)


@cache
def _asset(*names: str) -> str:
    folder = files(__package__) / "templates"
    return "".join((folder / name).read_text("utf-8") for name in names)


@cache
def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
