"""The `gitops.promotion` and `image_policy` sections: how Kargo promotes runner images."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, field_validator, model_validator

from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.schema.base import Namespace, Section, written
from autoscaler.fleet.values import Count, OneOrMany, Seconds, matching

TAG = r"\w[\w.-]{0,127}"
WATCHABLE_REPOSITORY = r"\w+([.-]\w+)*((:\d+)?(/\w+([.-]\w+)*)+)?"
"""The image repository names that Kargo accepts, which are fewer than registries accept."""

# The common forms of version range that Kargo's library, Masterminds/semver, accepts.
_NUMBER = r"(0|[1-9]\d{0,17}|[xX*])"
_WORD = r"(0|[1-9]\d*|\d*[A-Za-z-][0-9A-Za-z-]*)"
_VERSION = rf"v?{_NUMBER}(\.{_NUMBER}(\.{_NUMBER}(-{_WORD}(\.{_WORD})*)?)?)?"
_BOUND = rf"((!=|[<>]=?|=[<>]?|~>?|\^) *)?{_VERSION}"
_BOUNDS = rf"({_VERSION} +- +{_VERSION}|{_BOUND}(( +| *, *){_BOUND})*)"
_RANGE = rf"{_BOUNDS}( *\|\| *{_BOUNDS})*"

VersionRange = Annotated[
    str,
    AfterValidator(
        matching(_RANGE, "a range of versions", "Write one such as ^2.336.0 or '>=2.336.0 <3'.")
    ),
]
Tag = Annotated[
    str, AfterValidator(matching(TAG, "a tag", "Write only what follows the colon, as in stable."))
]


def repository_of(image: str) -> str:
    return re.sub(r":[^:/]*$", "", image.partition("@")[0])


class Promotion(Section):
    """The stages through which Kargo promotes a runner image, and how each is verified."""

    stages: Annotated[tuple[Namespace, ...], OneOrMany] = written(["canary", "production"])
    """The stages, in promotion order. A cluster without a `stage` is in the last one."""
    min_jobs: Count = 20
    """The number of jobs that must finish on a new image before its stage is verified."""
    timeout: Seconds = written("72h")
    """How long Kargo waits for a stage to be verified. Newer images queue in the meantime."""
    project: Namespace = "autoscaler-promotion"
    """The name of the Kargo Project, which is also the name of its own namespace on the hub."""
    admin_url: str | None = None
    """The URL of the admin listener, as Kargo reaches it. The default is the Service of the
    autoscaler's chart on the hub."""

    @field_validator("stages")
    @classmethod
    def _each_once(cls, stages: tuple[str, ...]) -> tuple[str, ...]:
        if not stages:
            raise BadValueError("there is no stage", "List some, as in [canary, production].")
        if repeated := next((stage for stage in stages if stages.count(stage) > 1), None):
            raise BadValueError(f"'{repeated}' is listed twice", "List each stage once.")
        return stages

    @field_validator("timeout")
    @classmethod
    def _long_enough(cls, seconds: float) -> float:
        if seconds < 60:
            raise BadValueError(
                "no image can be verified in under a minute", "Use hours, as in 72h."
            )
        return seconds

    @field_validator("admin_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        # The message leaves the URL out, since it may hold a password.
        if url is not None and not re.fullmatch(r"https?://[^\s/@?#][^\s@?#]*", url):
            fix = "Write one such as http://autoscaler.ci:8081, with no credentials or query."
            raise BadValueError("this is not a plain http(s) URL", fix)
        return url


class ImagePolicy(Section):
    """Which new versions of a pool's image Kargo promotes."""

    semver: VersionRange | None = None
    """Follow the tags in this version range, such as `^2.336.0`."""
    digest_of: Tag | None = None
    """Follow the digest that this tag points to, such as `stable`."""

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if self.semver and self.digest_of:
            fix = "Keep one. To drop one that is inherited, set it to null."
            raise BadValueError("it has both 'semver' and 'digest_of'", fix)
        if not (self.semver or self.digest_of):
            fix = "Add 'semver: ^2.336.0', or 'digest_of: TAG'."
            raise BadValueError("it does not say which images to follow", fix)
        return self
