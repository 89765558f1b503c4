"""`doctor`'s checks of GitHub. They create no scale set and open no session."""

from collections.abc import AsyncIterator

from autoscaler.fleet import Fleet
from autoscaler.github.actions import Actions
from autoscaler.github.errors import GitHubError
from autoscaler.github.rest import Rest
from autoscaler.github.wire import RunnerScaleSet
from autoscaler.model.checks import Check, Examiner

_RUNNER_PERMISSION = {
    "orgs": "the organisation permission 'Self-hosted runners: write' (classic token: admin:org)",
    "repos": "the repository permission 'Administration: write' (classic token: repo)",
    "enterprises": "the scope manage_runners:enterprise, on a classic token",
}


def examiner(target: str | None) -> Examiner:
    return Examiner(f"GitHub target {target}" if target else "GitHub")


async def check_github(
    fleet: Fleet, target: str | None, actions: Actions, ids: dict[str, int] | None = None
) -> AsyncIterator[Check]:
    """Checks one GitHub target, and adds to `ids` the id of each pool's existing scale set."""
    report = examiner(target)
    rest = actions.rest
    try:
        installation = await rest.installation()
    except GitHubError as error:
        fix = f"Check the App's id and private key, and that it is installed on {rest.scope.name}."
        yield report.failed("authentication", error, _unless_unreachable(error, rest, fix))
        return
    try:
        await rest.registration_token()
    except GitHubError as error:
        fix = f"Check github.url, and grant {_RUNNER_PERMISSION[rest.scope.kind]}."
        if error.status == 401:
            fix = "Replace the credentials: GitHub does not accept them."
        yield report.failed("authentication", error, _unless_unreachable(error, rest, fix))
        return
    yield report.ok("authentication", f"may register runners with {rest.scope.name}")
    if installation is not None:
        yield _reading_jobs(report, installation.get("permissions") or {})

    groups: dict[str, list[str]] = {}
    for pool in fleet.pools:
        if (address := fleet.scale_set_of(pool)).target == target:
            groups.setdefault(address.runner_group, []).append(pool)
    for group, pools in groups.items():
        try:
            group_id = await actions.runner_group_id(group)
            yield report.ok("runner group", group)
            for pool in pools:
                scale_set = await actions.find_scale_set(group_id, fleet.scale_set_of(pool).name)
                if scale_set and ids is not None:
                    ids[pool] = scale_set.id
                yield _scale_set(report, fleet, pool, scale_set, hosted=rest.scope.hosted)
        except GitHubError as error:
            fix = (
                "Create the group under Settings, Actions, Runner groups, or correct runner_group."
            )
            yield report.failed("runner group", error, _unless_unreachable(error, rest, fix))


def _unless_unreachable(error: GitHubError, rest: Rest, fix: str) -> str:
    if on_the_way := rest.route.fix(error, rest.scope.api_url):
        return on_the_way
    return "Wait for the rate limit to lift." if error.status == 429 else fix


def _reading_jobs(report: Examiner, permissions: dict[str, str]) -> Check:
    if permissions.get("actions") in ("read", "write"):
        return report.ok("permissions", "may read jobs")
    detail = "the App may not read jobs, so it gets no workflow_job webhooks"
    return report.failed("permissions", detail, "Grant the repository permission 'Actions: read'.")


def _scale_set(
    report: Examiner, fleet: Fleet, pool: str, scale_set: RunnerScaleSet | None, *, hosted: bool
) -> Check:
    name, labels = f"scale set {pool}", fleet.labels_of(pool)
    if scale_set is None:
        return report.ok(name, "serve will create it")
    missing, stale = scale_set.lacks(labels), scale_set.has_besides(labels)
    if not missing and not stale:
        return report.ok(name, f"exists with id {scale_set.id}")
    differences = [f"lacks the labels {', '.join(missing)}"] if missing else []
    differences += [f"still has the labels {', '.join(stale)}"] if stale else []
    fix = f"GitHub sets labels only at creation: run 'autoscaler pool recreate {pool}'."
    if missing and not hosted:
        fix += " GHES needs 3.21, or custom labels switched on."
    return report.warning(name, f"GitHub {' and '.join(differences)}", fix)
