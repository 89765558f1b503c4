"""Measures the duration and the outcome of calls to GitHub."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from autoscaler.github.errors import GitHubError, RateLimitedError

Timer = Callable[[float, str, str], None]
"""A callback that takes a call's duration in seconds, its API and its outcome."""


@contextmanager
def timed(timer: Timer | None, api: str) -> Iterator[None]:
    """Times the enclosed call. A cancelled call says nothing about GitHub, so it is not
    reported.
    """
    began = time.monotonic()
    try:
        yield
    except GitHubError as error:
        if timer:
            timer(time.monotonic() - began, api, _outcome(error))
        raise
    if timer:
        timer(time.monotonic() - began, api, "ok")


def _outcome(error: GitHubError) -> str:
    if isinstance(error, RateLimitedError):
        return "rate_limited"
    return "refused" if error.status and 400 <= error.status < 500 else "failed"
