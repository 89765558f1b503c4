"""The index's record of an artifact. Its bytes are in buckets, as parts of equal size."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

ARTIFACTS_PATH = "/artifacts/v1"


class RunId(NamedTuple):
    """The workflow run that an artifact belongs to."""

    repository: str
    run_id: int

    @property
    def key(self) -> str:
        return f"{sha256(self.repository.casefold().encode()).hexdigest()[:24]}-{self.run_id}"


@dataclass(frozen=True, slots=True)
class Copy:
    """One copy of an artifact, in one bucket."""

    id: str
    """New for every try, so that a writer who has been given up on can spoil no later one."""
    bucket: str


@dataclass(frozen=True, slots=True)
class Claim:
    """One runner's right to write a copy."""

    copy: Copy
    runner: str
    until: float


@dataclass(frozen=True)
class Artifact:
    """An artifact's size and expiry, and the state of its copies."""

    attempt: int
    """Of its run."""
    expires_at: float
    part_bytes: int
    origin: str
    """The bucket that it was uploaded to."""
    size: int | None = None
    """None until its upload is complete."""
    copies: tuple[Copy, ...] = ()
    claims: Mapping[str, Claim] = field(default_factory=dict)
    paused_until: Mapping[str, float] = field(default_factory=dict)
    spoiled: Mapping[str, int] = field(default_factory=dict)
    """These three are by bucket: who writes there, that a copy failed, how many were corrupt."""

    def size_of(self, part: int) -> int:
        """0 past its end."""
        return max(min((self.size or 0) - part * self.part_bytes, self.part_bytes), 0)
