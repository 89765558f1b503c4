"""The notes that an import prints. A note names things, and never quotes a value from a pod."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum


class NoteKind(StrEnum):
    """The heading under which an import's note is listed."""

    LEFT_OUT = "left_out"
    CHANGED = "changed"
    MERGED = "merged"
    TO_DO = "to_do"


@dataclass(frozen=True)
class Note:
    """One message from an import, with the scale sets, pools or clusters that it concerns."""

    kind: NoteKind
    message: str
    subjects: tuple[str, ...]


class Notes:
    """Collects an import's notes, combining the subjects of identical messages."""

    def __init__(self) -> None:
        self._subjects: dict[tuple[NoteKind, str], dict[str, None]] = {}

    def add(self, kind: NoteKind, message: str, *subjects: str) -> None:
        self._subjects.setdefault((kind, message), {}).update(dict.fromkeys(subjects))

    def __iter__(self) -> Iterator[Note]:
        for wanted in NoteKind:
            for (kind, message), subjects in self._subjects.items():
                if kind is wanted:
                    yield Note(kind, message, tuple(subjects))


class UnimportableError(Exception):
    """Raised when one scale set cannot be imported. The others are still imported."""
