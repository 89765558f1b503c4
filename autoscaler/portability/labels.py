"""Resolves a job's `runs-on` into the labels and runner groups that it asks for."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from autoscaler.portability.expressions import UNKNOWN, Contexts, as_text, resolve

_HOSTED = re.compile(
    r"ubuntu-(?:latest|slim|\d\d\.04)(?:-arm)?|windows-(?:latest|20\d\d|11-arm)(?:-vs\d+)?"
    r"|macos-(?:latest|\d\d(?:\.\d+)?)(?:-x?large|-intel)?",
    re.IGNORECASE,
)


class Request(NamedTuple):
    """The labels and the runner group that a job asks for. Both are empty if they are unknown."""

    labels: tuple[str, ...]
    group: str | None = None

    @property
    def is_unknown(self) -> bool:
        return not self.labels and not self.group

    @property
    def is_hosted(self) -> bool:
        """Whether it asks for a GitHub-hosted runner."""
        return not self.group and len(self.labels) == 1 and bool(_HOSTED.fullmatch(self.labels[0]))

    def __str__(self) -> str:
        return ", ".join([*self.labels, *([f"group {self.group}"] if self.group else [])])


def requests(runs_on: Any, contexts: Iterable[Contexts]) -> list[Request]:
    """Returns the distinct requests of all the legs of a job's matrix."""
    found = list(dict.fromkeys(_request(v) for leg in contexts for v in resolve(runs_on, leg)))
    return found or [Request(())]


def _request(value: Any) -> Request:
    group = value.get("group") if isinstance(value, dict) else None
    labels = value.get("labels", []) if isinstance(value, dict) else value
    labels = labels if isinstance(labels, list) else [labels]
    flat = [label for item in labels for label in (item if isinstance(item, list) else [item])]
    if UNKNOWN in (group, *flat):
        return Request(())
    return Request(tuple(filter(None, map(as_text, flat))), as_text(group) or None)
