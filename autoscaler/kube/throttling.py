"""Retries calls that an API server throttles, which does not mean that its cluster is unhealthy."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from autoscaler.model.clusters import ClusterError

T = TypeVar("T")

_MIN_WAIT_SECONDS = 1
_MAX_WAIT_SECONDS = 60  # in all; after that, what is known of the cluster is too old to act on


class ThrottledError(ClusterError):
    """The API server answered 429, and did not carry out the request."""

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = min(max(retry_after, _MIN_WAIT_SECONDS), _MAX_WAIT_SECONDS)


async def retrying_throttled(call: Callable[[], Awaitable[T]]) -> T:
    waited = 0
    while True:
        try:
            return await call()
        except ThrottledError as error:
            if waited >= _MAX_WAIT_SECONDS:
                raise
            waited += error.retry_after
            await asyncio.sleep(error.retry_after)
