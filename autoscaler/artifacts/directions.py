"""Chooses the copy of an artifact that a job reads, so that it enters each region only once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from autoscaler.artifacts.claims import given_up, with_claim
from autoscaler.model.artifacts import Artifact, Claim, Copy

_MAX_SPOILED = 2
"""After this many corrupt copies, a bucket gets no further copy of that artifact."""


@dataclass(frozen=True)
class Reader:
    """A job that is downloading an artifact: where it is, and which copies have failed it."""

    runner: str
    home: str | None
    nearest: Sequence[str]
    """All buckets, nearest first."""
    corrupt: Collection[str] = ()
    unreachable: Collection[str] = ()
    """`corrupt` and `unreachable` hold the ids of the copies that the job has already tried."""


@dataclass(frozen=True)
class Direction:
    """Tells a job which copy to read, and whether to write a local copy or wait for one."""

    source: Copy | None
    """None if no copy is left to try."""
    write: Copy | None = None
    wait: bool = False
    """Whether another job is copying the artifact into the region."""


def directed(
    artifact: Artifact, reader: Reader, offer: Claim | None, now: float, pause: float
) -> tuple[Artifact, Direction]:
    """Directs a reader to a copy. `offer` is the claim it gets if it is the first in its region."""
    artifact = _without_the_corrupt(artifact, reader.corrupt)
    tried = {*reader.corrupt, *reader.unreachable}
    usable = (c for c in artifact.copies if c.id not in tried and c.bucket in reader.nearest)
    source = min(usable, key=lambda copy: reader.nearest.index(copy.bucket), default=None)
    home = reader.home or ""
    claim = artifact.claims.get(home)
    if claim and claim.runner == reader.runner:
        if source is None:
            return given_up(artifact, claim.runner, claim.copy.id, now + pause), Direction(None)
        return artifact, Direction(source, claim.copy)
    if source is None or offer is None or not _wants_a_copy(artifact, home, now):
        return artifact, Direction(source)
    if claim and now < claim.until:
        return artifact, Direction(source, wait=True)
    return with_claim(artifact, offer), Direction(source, offer.copy)


def _wants_a_copy(artifact: Artifact, bucket: str, now: float) -> bool:
    return (
        all(copy.bucket != bucket for copy in artifact.copies)
        and now >= artifact.paused_until.get(bucket, 0)
        and artifact.spoiled.get(bucket, 0) < _MAX_SPOILED
    )


def _without_the_corrupt(artifact: Artifact, corrupt: Collection[str]) -> Artifact:
    """Drops corrupt copies, except the last one, since the reader may be at fault."""
    for copy in artifact.copies:
        if copy.id in corrupt and len(artifact.copies) > 1:
            spoiled = {**artifact.spoiled, copy.bucket: artifact.spoiled.get(copy.bucket, 0) + 1}
            copies = tuple(other for other in artifact.copies if other != copy)
            artifact = replace(artifact, copies=copies, spoiled=spoiled)
    return artifact
