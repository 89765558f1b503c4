"""Turns a job's cloud uses into findings, according to how and when the job logs in."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from autoscaler.portability.findings import (
    CLOUDS,
    Cloud,
    Event,
    LintFinding,
    Login,
    Place,
    Tie,
    finding,
)
from autoscaler.portability.jobs import LintedJob
from autoscaler.portability.rules import LintRule

_MESSAGES = {
    LintRule.CLOUD_REGISTRY: "'{}' uses a registry of {}",
    LintRule.BUCKET: "'{}' uses a bucket of {}",
    LintRule.CLOUD_CLI: "'{}' calls {} with no OIDC login in sight",
    LintRule.METADATA: "'{}' reads the instance metadata of {}",
    LintRule.NODE_CREDENTIALS: "'{}' has no login before it, so it relies on a node of {}",
    LintRule.LONG_LIVED_KEY: "'{}' brings in a long-lived key of {}",
    LintRule.REGION: "'{}' is a region of {}",
}
_MOVES_BYTES = (LintRule.CLOUD_REGISTRY, LintRule.BUCKET)
_FIXED_BY_OIDC = (*_MOVES_BYTES, LintRule.CLOUD_CLI, LintRule.REGION)


def judge_workflow(jobs: Sequence[LintedJob]) -> Iterator[tuple[LintedJob, list[LintFinding]]]:
    """Yields each job's findings. A workflow-level setting is taken to be for a job
    that logs in.
    """
    anywhere = {cloud for job in jobs for cloud in _federated(job.events, job.has_id_token)}
    for job in jobs:
        on_a_node = any(not request.is_hosted for request in job.requests or ())
        keys = [e for e in job.shared if isinstance(e, tuple) and isinstance(e[1], Login)]
        events = [*keys, *job.events]
        own = _judge(events, _federated(events, job.has_id_token), job.has_id_token, on_a_node)
        yield job, [*own, *_judge(job.shared, anywhere, job.has_id_token, False)]


def judge_alone(events: Sequence[Event]) -> Iterator[LintFinding]:
    """Returns the findings of an action or a script that no job calls."""
    return _judge(events, _federated(events, True), True, False)


def _federated(events: Sequence[Event], has_id_token: bool) -> set[Cloud | None]:
    signs = (event[1] for event in events if isinstance(event, tuple) and has_id_token)
    return {sign.cloud for sign in signs if isinstance(sign, Login) and sign.way == "oidc"}


def _judge(
    events: Sequence[Event], federated: set[Cloud | None], has_id_token: bool, on_a_node: bool
) -> Iterator[LintFinding]:
    """Yields the findings for a sequence of events.

    `on_a_node` is false if the node has no credentials, or if the earlier steps are unknown.
    """
    signs = [event for event in events if isinstance(event, tuple)]
    yield from (event for event in events if isinstance(event, LintFinding))
    logged_in: set[Cloud | None] = set()
    for place, sign in signs:
        if isinstance(sign, Login):
            if sign.way == "oidc" and not has_id_token and logged_in.isdisjoint({sign.cloud, None}):
                without = _found(place, Tie(LintRule.NODE_CREDENTIALS, sign.cloud, sign.subject))
                message = f"'{sign.subject}' cannot use OIDC, for the job lacks 'id-token: write'"
                yield replace(without, message=message, fix="Add it to the job's 'permissions'.")
            logged_in.add(sign.cloud)
            continue
        anonymous = sign.before_steps or logged_in.isdisjoint({sign.cloud, None})
        as_the_node = sign.needs_login and anonymous and on_a_node
        if as_the_node:
            yield _found(place, sign._replace(rule=LintRule.NODE_CREDENTIALS))
        fixed = sign.cloud in federated and sign.rule in _FIXED_BY_OIDC
        if not fixed or as_the_node or sign.before_steps:
            yield _found(place, sign)
        elif sign.rule in _MOVES_BYTES:
            found = _found(place, sign)
            message = f"{found.message}: OIDC reaches it from anywhere, but bytes may cross clouds"
            yield replace(found, severity="note", message=message)


def _found(place: Place, tie: Tie) -> LintFinding:
    message = _MESSAGES[tie.rule].format(tie.subject, CLOUDS[tie.cloud] if tie.cloud else "a cloud")
    found = replace(finding(tie.rule, place, message, subject=tie.subject), cloud=tie.cloud)
    if tie.before_steps and tie.rule is LintRule.NODE_CREDENTIALS:
        fix = "It is pulled before any step runs. Publish it to a registry such as ghcr.io."
        return replace(found, fix=fix)
    return found
