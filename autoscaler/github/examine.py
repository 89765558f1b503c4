"""`doctor`'s checks of GitHub. They create no scale set and open no session."""

import re
from collections.abc import AsyncIterator, Iterator

from autoscaler.fleet import Fleet
from autoscaler.github.actions import Actions
from autoscaler.github.errors import GitHubError
from autoscaler.github.rest import Rest
from autoscaler.model.checks import Check, Examiner

_say = Examiner("GitHub")

_RUNNER_PERMISSION = {
    "orgs": "the organisation permission 'Self-hosted runners: write' (classic token: admin:org)",
    "repos": "the repository permission 'Administration: write' (classic token: repo)",
    "enterprises": "the scope manage_runners:enterprise, on a classic token",
}
_STOCK_IMAGE = re.compile(r".*/actions-runner:(\d+\.\d+\.\d+)(@.*)?")


async def examine_github(fleet: Fleet, actions: Actions) -> AsyncIterator[Check]:
    rest = actions.rest
    try:
        installation = await rest.installation()
    except GitHubError as error:
        fix = f"Check the App's id and private key, and that it is installed on {rest.scope.name}."
        yield _say.failed("authentication", error, _unless_unreachable(error, rest, fix))
        return
    try:
        await rest.registration_token()
    except GitHubError as error:
        fix = f"Check github.url, and grant {_RUNNER_PERMISSION[rest.scope.kind]}."
        if error.status == 401:
            fix = "Replace the credentials: GitHub does not accept them."
        yield _say.failed("authentication", error, _unless_unreachable(error, rest, fix))
        return
    yield _say.ok("authentication", f"may register runners with {rest.scope.name}")
    if installation is not None:
        yield _reading_jobs(installation.get("permissions") or {})

    group = fleet.github.runner_group
    try:
        group_id = await actions.runner_group_id(group)
        yield _say.ok("runner group", group)
        for pool in fleet.pools:
            yield await _scale_set(actions, group_id, pool, fleet.labels_of(pool))
    except GitHubError as error:
        fix = "Create the group under Settings, Actions, Runner groups, or correct runner_group."
        yield _say.failed("runner group", error, _unless_unreachable(error, rest, fix))

    if rest.scope.hosted:
        try:
            for check in _images(fleet, await rest.latest_runner_version()):
                yield check
        except GitHubError as error:
            yield _say.warning("runner image", error, "Compare your images with the releases.")


def _unless_unreachable(error: GitHubError, rest: Rest, fix: str) -> str:
    if error.status is None or error.status >= 500:
        return f"Check github.url, and that this machine reaches {rest.scope.api_url}."
    return "Wait for the rate limit to lift." if error.status == 429 else fix


def _reading_jobs(permissions: dict[str, str]) -> Check:
    if permissions.get("actions") in ("read", "write"):
        return _say.ok("permissions", "may read jobs")
    detail = "the App may not read jobs, so it gets no workflow_job webhooks"
    return _say.failed("permissions", detail, "Grant the repository permission 'Actions: read'.")


async def _scale_set(actions: Actions, group_id: int, pool: str, labels: tuple[str, ...]) -> Check:
    name = f"scale set {pool}"
    if (scale_set := await actions.find_scale_set(group_id, pool)) is None:
        return _say.ok(name, "serve will create it")
    if missing := scale_set.lacks(labels):
        fix = (
            "Labels are set only at creation: drain the pool, delete its scale set in GitHub, "
            "and uncordon. GHES needs 3.21, or custom labels switched on."
        )
        return _say.warning(name, f"GitHub lacks the labels {', '.join(missing)}", fix)
    return _say.ok(name, f"exists with id {scale_set.id}")


def _images(fleet: Fleet, latest: str) -> Iterator[Check]:
    for image in sorted({pool.image for pool in fleet.pools.values()}):
        if not (match := _STOCK_IMAGE.fullmatch(image)):
            continue
        if _version(match[1]) >= _version(latest):
            yield _say.ok("runner image", f"{image} is current")
        else:
            fix = f"Move to {latest}: GitHub refuses a runner 30 days after its successor is out."
            yield _say.warning("runner image", f"{image} is not the newest", fix)


def _version(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]
