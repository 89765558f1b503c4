"""Looks up the recent releases of the GitHub Actions runner."""

from collections.abc import Iterable

from pydantic import AwareDatetime, BaseModel, TypeAdapter, ValidationError

from autoscaler.github.budget import Priority
from autoscaler.github.errors import GitHubError
from autoscaler.github.rest import Rest
from autoscaler.model.releases import Release, release_version

# Several are needed, because a runner's 30 days begin with the first release after it.
_PATH = "/repos/actions/runner/releases?per_page=10"
_WHAT = "looking up the runner's releases"


class _Listed(BaseModel):
    tag_name: str
    draft: bool = False
    prerelease: bool = False
    published_at: AwareDatetime | None = None


_LISTING = TypeAdapter(list[_Listed])


async def recent_releases(githubs: Iterable[Rest]) -> tuple[Release, ...]:
    """Returns releases newest first, from the first target that lists any: GHES may list none."""
    errors = []
    for rest in githubs:
        try:
            return await _listed_by(rest)
        except GitHubError as error:
            errors.append(error)
    raise next((error for error in errors if error.status != 404), errors[0])


async def _listed_by(rest: Rest) -> tuple[Release, ...]:
    response = await rest.send(_WHAT, "GET", _PATH, Priority.CHECK)
    try:
        listed = _LISTING.validate_json(response.content)
    except ValidationError:
        raise GitHubError(f"{_WHAT}: GitHub's answer is not a list of releases") from None
    releases = [
        Release(version, each.published_at.timestamp())
        for each in listed
        if each.published_at and not (each.draft or each.prerelease)
        if (version := release_version(each.tag_name))
    ]
    if not releases:
        raise GitHubError(f"{_WHAT}: GitHub lists none", 404)
    return tuple(sorted(releases, reverse=True))
