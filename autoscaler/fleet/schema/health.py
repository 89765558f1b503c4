"""The `health` and `repairs` sections: when nodes are quarantined, and where that is reported."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, field_validator

from autoscaler.fleet.addresses import is_loopback
from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.schema.base import Names, Section, written
from autoscaler.fleet.values import Share, matching

_URL = matching(
    r"https?://([\w.-]+|\[[0-9A-Fa-f:]+\])(:\d{1,5})?([/?][!-~]*)?",
    "a plain URL",
    "Write one such as https://ops.example.com/repairs, with no login in it.",
)
_REPOSITORY = matching(
    r"[A-Za-z0-9][\w-]*/(?!\.+$)[\w.-]+", "a repository", "Write OWNER/NAME, and not its URL."
)


class Health(Section):
    """The fleet-wide settings for quarantining bad nodes."""

    max_quarantined: Share = written("10%")
    """The maximum share of a cluster's nodes that may be in quarantine at once. 0 turns quarantine
    off."""
    conditions: Names = ()
    """Additional node condition types that mark a node as faulty while their status is true."""


class Repairs(Section):
    """The webhook or GitHub repository to which a cluster's bad nodes are reported."""

    webhook: Annotated[str, AfterValidator(_URL)] | None = None
    """A URL to which a signed report about each bad node is posted."""
    issues: Annotated[str, AfterValidator(_REPOSITORY)] | None = None
    """A GitHub repository, as OWNER/NAME, in which to open an issue about each bad node."""

    @field_validator("webhook")
    @classmethod
    def _is_private(cls, url: str | None) -> str | None:
        if url and url.startswith("http:") and not is_loopback(urlsplit(url).hostname or ""):
            raise BadValueError("a report names jobs and machines", "Use https.")
        return url
