"""Admin requests as plain data, so that one replica can take them and another answer."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

USUAL_SECONDS = 18  # a little less than the commands wait
LONG_SECONDS = 110


@dataclass(frozen=True)
class Call:
    """It has been admitted, and holds no credential."""

    method: str
    path: str
    """The route's pattern."""
    parts: dict[str, str]
    query: dict[str, str]
    body: dict[str, Any]
    asked: str | None = None
    """The replica that took it, if that is another."""


@dataclass(frozen=True)
class Answer:
    text: str
    """JSON."""
    status: int = 200

    @classmethod
    def refusal(cls, status: int, message: str) -> "Answer":
        return cls(json.dumps({"error": message}), status)


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Callable[[Call], Awaitable[dict[str, Any]]]
    body_bytes: int = 16_384
    seconds: float = USUAL_SECONDS
    """How long a standby waits for the leader."""
