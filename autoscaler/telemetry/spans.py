"""A job's trace as plain data, and the ids that link logs to it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Attributes = Mapping[str, str | int | float | None]
"""Attributes of a span or a log record. Those that are None or empty are not sent."""


@dataclass(frozen=True)
class Span:
    """One finished span of a job's trace, with its children."""

    name: str
    start: float
    end: float
    attributes: Attributes = field(default_factory=dict)
    error: str | None = None
    children: Sequence["Span"] = ()


class Trace(NamedTuple):
    """The finished trace of one job."""

    job_id: int
    root: Span


class Ids(NamedTuple):
    """The ids of a job's trace and of its root span."""

    trace: int
    root_span: int


def ids_of(job_id: int) -> Ids:
    """Derives the ids from the job's id, so that every replica knows them before the
    trace is sent.
    """
    digest = hashlib.sha256(f"job/{job_id}".encode()).digest()
    return Ids(int.from_bytes(digest[:16]), int.from_bytes(digest[16:24]))


def present(attributes: Attributes) -> dict[str, str | int | float]:
    """Drops empty attributes, and turns enums into plain strings, which the encoders require."""
    return {
        name: str(value) if isinstance(value, str) else value
        for name, value in attributes.items()
        if value is not None and value != ""
    }
