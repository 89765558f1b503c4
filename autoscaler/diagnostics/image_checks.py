"""`doctor`'s checks of the pools' runner images against GitHub's releases."""

from collections.abc import Iterator

from autoscaler.fleet import Fleet
from autoscaler.fleet.schema import DEFAULT_RUNNER_IMAGE
from autoscaler.github.errors import GitHubError
from autoscaler.model.checks import Check, Examiner
from autoscaler.model.releases import ACCEPTED_DAYS, Releases, time_left

_NAME = "runner image"
_RULE = f"GitHub refuses a runner {ACCEPTED_DAYS} days after the next one is released"


def image_checks(report: Examiner, fleet: Fleet, releases: Releases) -> Iterator[Check]:
    """Checks the pools' images. Those with an `image_policy` are Kargo's, and only `status` sees
    them.
    """
    newest, pools = releases.newest.name, fleet.pools.values()
    if any(pool.follows_releases for pool in pools):
        yield report.ok(_NAME, f"pools that name no image follow the newest release, {newest}")
    for image in sorted({p.image for p in pools if not (p.follows_releases or p.image_policy)}):
        if (left := releases.days_left(image, releases.checked_at)) is None:
            fix = f"Put the version in its tag, and keep it at the newest, {newest}: {_RULE}."
            yield report.warning(_NAME, f"{image} does not say which runner it holds", fix)
        elif left >= ACCEPTED_DAYS:
            yield report.ok(_NAME, f"{image} is current")
        else:
            fix = f"Move to {newest}, or remove the pool's image to follow the releases."
            yield report.warning(_NAME, time_left(image, left), fix)


def lookup_failed(report: Examiner, fleet: Fleet, error: GitHubError) -> Check:
    detail, fix = str(error), f"Compare the pools' images with the releases: {_RULE}."
    if any(pool.follows_releases for pool in fleet.pools.values()):
        detail += (
            "; pools that name no image stay on the last release that the service knew, "
            f"or on {DEFAULT_RUNNER_IMAGE} if it has known none"
        )
        fix = f"If this lasts, as on GHES, set each pool's image and keep it current: {_RULE}."
    return report.warning(_NAME, detail, fix)
