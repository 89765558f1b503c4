"""Chooses each cluster's runner release, for a pool that names no image."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from autoscaler.fleet.schema.promotion import Promotion
from autoscaler.model.releases import URGENT_DAYS, Releases, image_of, official_version
from autoscaler.model.rollouts import Revision, Rollout, TemplateRecord
from autoscaler.rollouts.verification import Verdict, verify

Stage = Mapping[str, Rollout | None]
"""The rollout on each cluster of one promotion stage."""


def revision_to_use(
    rendered: Revision,
    rollout: Rollout | None,
    releases: Releases | None,
    now: float,
    *,
    cleared: bool,
) -> Revision:
    """Returns the cluster's template with the runner release that it should use.

    That is the newest once it is `cleared`, and until then the one that the cluster has. It is
    never older than the rendered one. If no release is known, nothing changes.
    """
    if (floor := official_version(rendered.image)) is None:
        return rendered
    version = official_version(rollout.current.image) if rollout else None
    if releases:
        newest = releases.newest.version
        left = releases.days_left(rollout.in_use.image, now) if rollout else None
        urgent = left is not None and left < URGENT_DAYS
        version = newest if cleared or urgent or version is None else min(version, newest)
    return rendered.with_image(image_of(version)) if version and version > floor else rendered


def is_cleared(
    earlier: Sequence[Stage], releases: Releases, promotion: Promotion, now: float
) -> bool:
    """Whether the newest release has passed the earlier stages.

    A stage with too few jobs for a verdict passes after a timeout, or a quiet pool would go stale.
    """
    image = image_of(releases.newest.version)
    for number, stage in enumerate(earlier, 1):
        verdict = verify(image, stage, promotion.min_jobs, frozenset()).verdict
        waiting = now - releases.newest_since < number * promotion.timeout
        if verdict is Verdict.FAILED or (verdict is Verdict.PENDING and waiting):
            return False
    return True


def fallback(
    rendered: Revision, rollout: Rollout, releases: Releases, now: float
) -> Revision | None:
    """Returns the release before an untried one, if the cluster has nothing else to
    roll back to.
    """
    good, floor = rollout.last_good, official_version(rendered.image)
    version = official_version(rollout.current.image)
    if not (floor and version) or rendered.flaw or rollout.current.evidence.started:
        return None
    if good and not good.obsolete and not releases.has_retired(good.image, now):
        return None
    older = (image_of(r.version) for r in releases.recent if floor <= r.version < version)
    if (image := next(older, None)) is None or releases.has_retired(image, now):
        return None
    return None if good and good.image == image else rendered.with_image(image)


def with_fallback(rollout: Rollout, revision: Revision, now: float) -> Rollout:
    return replace(
        rollout, last_good=TemplateRecord(revision.id, revision.image, revision.shape, now)
    )


def is_untried(rollout: Rollout, releases: Releases | None, now: float) -> bool:
    """Whether no runner of the release has taken a job here, and the one before still works."""
    current, good = rollout.current, rollout.last_good
    if good is None or current.evidence.started or good.obsolete or not good.evidence.started:
        return False
    if releases and releases.has_retired(good.image, now):
        return False
    old, new = official_version(good.image), official_version(current.image)
    return bool(old and new and old < new)
