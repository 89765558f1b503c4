"""Prepares text for OTLP: redacted, truncated and valid as UTF-8."""

from autoscaler.telemetry.logs import redact
from autoscaler.telemetry.spans import Attributes, present

_MAX_TEXT = 8192


def fit(text: str) -> str:
    """Sanitises text. A lone surrogate, which a cluster's JSON can hold, would fail a
    whole batch.
    """
    return redact(text)[:_MAX_TEXT].encode(errors="replace").decode()


def fit_attributes(attributes: Attributes) -> dict[str, str | int | float]:
    return {
        name: fit(value) if isinstance(value, str) else value
        for name, value in present(attributes).items()
    }
