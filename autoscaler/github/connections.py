"""HTTP connections for hundreds of long polls at once.

httpx's own pool goes through all of its connections on each call, and keeps none alive once it has
more than its limit of idle ones, busy ones counted. So each call gets a client to itself.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import httpx

_MAX_SPARE = 32


class Connections:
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
