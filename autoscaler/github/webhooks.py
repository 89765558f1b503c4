"""Verifies the signatures of GitHub's webhooks, and parses their payloads."""

import hashlib
import hmac
from collections.abc import Sequence
from urllib.parse import parse_qs

from pydantic import ValidationError

from autoscaler.github.payloads import DeliveryWithSteps, WebhookPayload, state_named
from autoscaler.model.jobs import Job, JobState, Step

_MAX_STEPS = 200
_MAX_STEP_NAME = 200


class MalformedDeliveryError(Exception):
    """A webhook's body is not a valid `workflow_job` payload."""


def sign(secret: str, body: bytes) -> str:
    return f"sha256={hmac.digest(secret.encode(), body, hashlib.sha256).hex()}"


def is_signed(body: bytes, signature: str, secrets: Sequence[str]) -> bool:
    """Checks a signature in constant time, whichever of the secrets matches."""
    given = signature.encode(errors="replace")
    matches = [hmac.compare_digest(sign(secret, body).encode(), given) for secret in secrets]
    return any(matches)


def read_job(body: bytes, now: float) -> Job | None:
    """Parses a `workflow_job` payload. Returns None if its action is unknown."""
    try:
        delivery = WebhookPayload.model_validate_json(_json_of(body))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the body"
        raise MalformedDeliveryError(f"{where}: {first['msg']}") from None
    if (state := state_named(delivery.action)) is None:
        return None
    if state is JobState.QUEUED and delivery.workflow_job.status == "waiting":
        state = JobState.WAITING
    repository = delivery.repository.full_name if delivery.repository else ""
    return delivery.workflow_job.as_job(state, repository, now, gated=bool(delivery.deployment))


def read_steps(body: bytes) -> list[Step]:
    """Parses the steps of a payload that `read_job` accepted. Unreadable steps give an
    empty list.
    """
    try:
        steps = DeliveryWithSteps.model_validate_json(_json_of(body)).workflow_job.steps
    except ValidationError:
        return []
    return [
        Step(s.name[:_MAX_STEP_NAME] or "step", s.started_at, s.completed_at, s.conclusion)
        for s in steps
        if s.started_at and s.completed_at and s.conclusion != "skipped"
    ][:_MAX_STEPS]


def _json_of(body: bytes) -> bytes | str:
    """Extracts the JSON from a plain or form body, ignoring the header, which proxies rewrite."""
    body = body.removeprefix(b"\xef\xbb\xbf")
    if body.lstrip()[:1] in (b"{", b"["):
        return body
    try:
        return parse_qs(body.decode(), max_num_fields=20)["payload"][0]
    except (ValueError, KeyError):
        raise MalformedDeliveryError("the body is neither JSON nor a form with 'payload'") from None
