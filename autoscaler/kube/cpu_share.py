"""Limits one cluster's share of the event loop's time, so that it cannot starve the others."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SHARE = 0.25
_BURST_SECONDS = 2.0
_TURN_SECONDS = 0.002


class CpuShare:
    """A token bucket of the CPU time that is spent on one cluster's answers.

    It counts time because neither bytes nor events tell what an answer costs to read.
    """

    def __init__(self) -> None:
        self._credit, self._as_of = _BURST_SECONDS, time.monotonic()
        self._this_turn = 0.0

    def charge(self, seconds: float) -> None:
        self._credit -= seconds
        self._this_turn += seconds

    @contextmanager
    def working(self) -> Iterator[None]:
        """Charges the CPU time of the enclosed code, which must not await."""
        began = time.thread_time()
        try:
            yield
        finally:
            self.charge(time.thread_time() - began)

    async def throttle(self) -> None:
        """Sleeps if the share is used up, and otherwise yields to other tasks now and then.

        Without this, reading data that has already arrived would never let another task run.
        """
        now = time.monotonic()
        self._credit = min(self._credit + (now - self._as_of) * _SHARE, _BURST_SECONDS)
        self._as_of = now
        if self._credit < 0 or self._this_turn >= _TURN_SECONDS:
            self._this_turn = 0
            await asyncio.sleep(max(-self._credit / _SHARE, 0))
