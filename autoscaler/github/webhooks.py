"""Verify and read webhook deliveries."""

import hashlib
import hmac
from collections.abc import Sequence
from urllib.parse import parse_qs

from pydantic import ValidationError

from autoscaler.github.payloads import Delivery, DeliveryWithSteps, state_named
from autoscaler.model.jobs import Job, JobState, Step

_MAX_STEPS = 200
_MAX_STEP_NAME = 200


class MalformedDeliveryError(Exception):
    pass


def sign(secret: str, body: bytes) -> str:
    return f"sha256={hmac.digest(secret.encode(), body, hashlib.sha256).hex()}"


def is_signed(body: bytes, signature: str, secrets: Sequence[str]) -> bool:
    """Takes as long whichever secret matches, and however nearly."""
    given = signature.encode(errors="replace")
    matches = [hmac.compare_digest(sign(secret, body).encode(), given) for secret in secrets]
    return any(matches)


def read_job(body: bytes, now: float) -> Job | None:
    """None for an action that GitHub has added since."""
    try:
        delivery = Delivery.model_validate_json(_json_of(body))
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
    """Of a delivery that `read_job` has accepted. Unreadable steps are no reason to refuse it."""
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
    """The body tells a form from JSON more reliably than the header, which proxies rewrite."""
    body = body.removeprefix(b"\xef\xbb\xbf")
    if body.lstrip()[:1] in (b"{", b"["):
        return body
    try:
        return parse_qs(body.decode(), max_num_fields=20)["payload"][0]
    except (ValueError, KeyError):
        raise MalformedDeliveryError("the body is neither JSON nor a form with 'payload'") from None
