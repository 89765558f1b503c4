"""How workers reach the books, which only the scheduling loop may touch."""

import asyncio
from collections.abc import Callable

from autoscaler.state.fleet_state import FleetState
from autoscaler.store import StoreError

News = Callable[[FleetState, float], None]
"""Takes the books and the time."""


class Inbox:
    """Every sender waits for its receipt, so there are never more items than workers."""

    def __init__(self) -> None:
        self.wake = asyncio.Event()
        self._items: list[tuple[News, asyncio.Future[bool]]] = []
        self._receipts: set[asyncio.Future[bool]] = set()
        self._closed = False

    async def deliver(self, news: News) -> None:
        """Returns once what the news changed is in Redis; else raises StoreError."""
        if self._closed:
            raise StoreError("this replica no longer leads")
        receipt = asyncio.get_running_loop().create_future()
        self._items.append((news, receipt))
        self._receipts.add(receipt)
        receipt.add_done_callback(self._receipts.discard)
        self.wake.set()
        if not await receipt:
            raise StoreError("the scheduler could not write to Redis")

    def close(self) -> None:
        """Fails every sender, also those whose news a pass has taken."""
        self._closed, self._items = True, []
        for receipt in self._receipts:
            if not receipt.done():
                receipt.set_result(False)

    def take(self) -> "Batch":
        items, self._items = self._items, []
        return Batch(items)


class Batch:
    def __init__(self, items: list[tuple[News, asyncio.Future[bool]]]) -> None:
        self._items = items

    def apply(self, fleet_state: FleetState, now: float) -> None:
        for news, _ in self._items:
            news(fleet_state, now)

    def answer(self, *, stored: bool) -> None:
        for _, receipt in self._items:
            if not receipt.done():
                receipt.set_result(stored)
