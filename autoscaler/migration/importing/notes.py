"""What an import tells its user. A note names things, and never quotes a value from a pod."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    LEFT_OUT = "left_out"
    CHANGED = "changed"
    MERGED = "merged"
    TO_DO = "to_do"


@dataclass(frozen=True)
class Note:
    kind: Kind
    message: str
    subjects: tuple[str, ...]


class Notes:
    """Each message once, with all that it is about."""

    def __init__(self) -> None:
        self._subjects: dict[tuple[Kind, str], dict[str, None]] = {}

    def add(self, kind: Kind, message: str, *subjects: str) -> None:
        self._subjects.setdefault((kind, message), {}).update(dict.fromkeys(subjects))

    def __iter__(self) -> Iterator[Note]:
        for wanted in Kind:
            for (kind, message), subjects in self._subjects.items():
                if kind is wanted:
                    yield Note(kind, message, tuple(subjects))


class UnfitError(Exception):
    """Why one scale set cannot be imported. The others still are."""
