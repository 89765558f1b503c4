"""A pool of HTTP clients for hundreds of concurrent long polls.

httpx's own pool scans all of its connections on each call, and stops keeping any alive once their
total, busy ones included, exceeds its idle limit. So each call gets a client to itself.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import httpx

_MAX_SPARE = 32


class Connections:
    """Lends an HTTP client to each call, and keeps a few idle ones for reuse."""

    def __init__(self, make: Callable[[], httpx.AsyncClient]) -> None:
        self._make = make
        self._spare: list[httpx.AsyncClient] = []
        self._closed = False

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[httpx.AsyncClient]:
        client = self._spare.pop() if self._spare else self._make()
        try:
            yield client
        finally:
            if self._closed or len(self._spare) >= _MAX_SPARE:
                await client.aclose()
            else:
                self._spare.append(client)

    async def close(self) -> None:
        self._closed = True
        while self._spare:
            await self._spare.pop().aclose()
