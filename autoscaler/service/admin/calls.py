"""Admin requests as plain data, so that one replica can take them and another answer."""

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Call:
    """A request that has been authenticated. It holds no credential."""

    method: str
    path: str
    """The endpoint's path, with its `{name}` placeholders."""
    parts: dict[str, str]
    query: dict[str, str]
    body: dict[str, Any]
    asked: str | None = None
    """The standby that received the request, if one did."""


@dataclass(frozen=True)
class Answer:
    """The reply to a call, with its HTTP status."""

    text: str
    """The body, as JSON."""
    status: int = 200

    @classmethod
    def refusal(cls, status: int, message: str) -> "Answer":
        return cls(json.dumps({"error": message}), status)
