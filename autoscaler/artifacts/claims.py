"""The rules for claiming and writing an artifact's copies: the upload, and one per region."""

from dataclasses import replace

from autoscaler.model.artifacts import Artifact, Claim


class ConflictError(Exception):
    """A write conflicts with the artifact's state. The message is shown in the job's log."""


def begun(before: Artifact | None, fresh: Artifact, claim: Claim, now: float) -> Artifact:
    """Begins an upload. Only a later attempt of the run may reuse a name, as a re-run job must."""
    if before and before.attempt >= fresh.attempt and now < before.expires_at:
        if before.size is not None:
            raise ConflictError("this run has uploaded it already. Give it another name")
        if any(c.runner != claim.runner and now < c.until for c in before.claims.values()):
            raise ConflictError("another job of this run is uploading it. Give it another name")
    return replace(fresh, claims={claim.copy.bucket: claim})


def claim_of(artifact: Artifact, runner: str, copy: str) -> Claim:
    """Returns the runner's claim. An expired claim is valid until another runner replaces it."""
    for claim in artifact.claims.values():
        if (claim.runner, claim.copy.id) == (runner, copy):
            return claim
    raise ConflictError("this job is no longer the one that writes it")


def renewed(artifact: Artifact, runner: str, copy: str, until: float) -> Artifact:
    return with_claim(artifact, replace(claim_of(artifact, runner, copy), until=until))


def sealed(artifact: Artifact, runner: str, copy: str, size: int) -> Artifact:
    if artifact.size is None:
        return replace(completed(artifact, runner, copy), size=size)
    if not any(copy == known.id for known in artifact.copies):  # else its answer was lost
        raise ConflictError("this run has uploaded it already. Give it another name")
    return artifact


def completed(artifact: Artifact, runner: str, copy: str) -> Artifact:
    made = claim_of(artifact, runner, copy).copy
    return replace(without_claim(artifact, made.bucket), copies=(*artifact.copies, made))


def given_up(artifact: Artifact, runner: str, copy: str, pause_until: float) -> Artifact:
    """Releases a claim and pauses copying to its bucket, so that its readers do not each try in
    turn.
    """
    bucket = claim_of(artifact, runner, copy).copy.bucket
    paused = {**artifact.paused_until, bucket: pause_until}
    return replace(without_claim(artifact, bucket), paused_until=paused)


def with_claim(artifact: Artifact, claim: Claim) -> Artifact:
    return replace(artifact, claims={**artifact.claims, claim.copy.bucket: claim})


def without_claim(artifact: Artifact, bucket: str) -> Artifact:
    return replace(artifact, claims={b: c for b, c in artifact.claims.items() if b != bucket})
