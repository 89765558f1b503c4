"""The releases of GitHub's runner, and how long GitHub accepts each."""

import math
import re
from dataclasses import dataclass

from autoscaler.fleet.schema.pools import RUNNER_REPOSITORY
from autoscaler.model.money import SECONDS_PER_DAY

Version = tuple[int, int, int]

ACCEPTED_DAYS = 30
"""GitHub stops sending jobs to a runner so long after a newer one is released."""
URGENT_DAYS = 14
"""With fewer days left, no stage holds a release back, and the alert fires."""

_NUMBERS = r"([0-9]{1,6})\.([0-9]{1,6})\.([0-9]{1,6})"
_RELEASE_TAG = re.compile(f"v?{_NUMBERS}")
_OFFICIAL_IMAGE = re.compile(f"{re.escape(RUNNER_REPOSITORY)}:{_NUMBERS}")
_IN_ANY_TAG = re.compile(r":(?:[^:/]*[^0-9.:/])?(2)\.([0-9]{3})\.([0-9]{1,6})[^:/]*$")


@dataclass(frozen=True, order=True)
class Release:
    """One release of GitHub's runner."""

    version: Version
    published_at: float

    @property
    def name(self) -> str:
        return ".".join(map(str, self.version))


@dataclass(frozen=True)
class Releases:
    """The recent releases of GitHub's runner, as they were last looked up."""

    recent: tuple[Release, ...]
    """Newest first, and never empty."""
    newest_since: float
    """When the service first saw the newest one."""
    checked_at: float

    @property
    def newest(self) -> Release:
        return self.recent[0]

    def days_left(self, image: str, now: float, in_use_since: float | None = None) -> float | None:
        """Until GitHub refuses the image's runner. All 30 while it is the newest, None if unknown.

        An image that names only a digest holds no runner released after `in_use_since`.
        """
        if version := version_in(image):
            newer = [r for r in self.recent if r.version > version]
        elif "@" in image and in_use_since is not None:
            newer = [r for r in self.recent if r.published_at > in_use_since]
        else:
            return None
        if not newer:
            return ACCEPTED_DAYS if version else None
        return ACCEPTED_DAYS - (now - min(r.published_at for r in newer)) / SECONDS_PER_DAY

    def has_retired(self, image: str, now: float) -> bool:
        left = self.days_left(image, now)
        return left is not None and left <= 0


def time_left(image: str, days: float) -> str:
    if days <= 0:
        return f"the {ACCEPTED_DAYS} days for which GitHub accepts the runner in {image} are over"
    whole = math.ceil(days)
    return f"GitHub will refuse the runner in {image} within {whole} day{'s' * (whole > 1)}"


def image_of(version: Version) -> str:
    return f"{RUNNER_REPOSITORY}:{'.'.join(map(str, version))}"


def release_version(tag: str) -> Version | None:
    return _version(_RELEASE_TAG.fullmatch(tag))


def official_version(image: str) -> Version | None:
    """None unless this is GitHub's own image, named by its version alone."""
    return _version(_OFFICIAL_IMAGE.fullmatch(image))


def version_in(image: str) -> Version | None:
    """The runner's version in any image's tag, as in `mirror.example/runner:2.336.0-cuda`."""
    return _version(_IN_ANY_TAG.search(image.partition("@")[0])) or official_version(image)


def _version(match: re.Match[str] | None) -> Version | None:
    return (int(match[1]), int(match[2]), int(match[3])) if match else None
