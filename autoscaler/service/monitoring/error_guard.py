"""Keeps an exception in monitoring code from reaching the scheduler."""

import logging
import math
import time
from types import TracebackType

log = logging.getLogger(__name__)

_QUIET_SECONDS = 300


class ErrorGuard:
    """A block whose exception is logged, though not every time, and goes no further."""

    def __init__(self, loss: str) -> None:
        self._loss, self._said_at = loss, -math.inf

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type | None, error: BaseException | None, at: TracebackType | None
    ) -> bool:
        if not isinstance(error, Exception):
            return False
        if (now := time.monotonic()) - self._said_at >= _QUIET_SECONDS:
            self._said_at = now
            log.error("%s, because of a bug. Please report it", self._loss, exc_info=error)
        return True
