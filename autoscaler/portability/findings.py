"""The linter's records: the cloud uses and logins seen in a job, and the findings reported."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from autoscaler.portability.rules import ADVICE, LintRule, Severity

Cloud = Literal["aws", "gcp", "azure"]
CLOUDS: dict[Cloud, str] = {"aws": "AWS", "gcp": "Google Cloud", "azure": "Azure"}


class Place(NamedTuple):
    """A line in one of a repository's files."""

    file: str
    """The path from the repository's root."""
    line: int


class Tie(NamedTuple):
    """A use of something in one cloud. Whether it is a finding depends on how its job logs in."""

    rule: LintRule
    cloud: Cloud | None
    subject: str
    """What was used. Reports are public, so this is never a whole line, a URL's query or a key."""
    needs_login: bool = False
    before_steps: bool = False
    """Whether the runner fetches it before any step can log in."""


class Login(NamedTuple):
    """A job's login to a cloud, through OIDC or with other credentials."""

    cloud: Cloud | None
    """None if code that the linter cannot read may log in to any cloud."""
    way: Literal["oidc", "other"]
    subject: str = ""


Sign = Tie | Login


@dataclass(frozen=True)
class LintFinding:
    """One problem that the linter reports, with its place, severity and fix."""

    rule: LintRule
    place: Place
    message: str
    severity: Severity
    fix: str
    subject: str = ""
    cloud: Cloud | None = None
    jobs: tuple[str, ...] = ()
    """The jobs that reach this line."""
    fingerprint: str = ""
    root: str = "."
    """The path of its repository, relative to the working directory."""


Event = tuple[Place, Sign] | LintFinding


def finding(
    rule: LintRule, place: Place, message: str, fix: str = "", subject: str = ""
) -> LintFinding:
    advice = ADVICE[rule]
    return LintFinding(rule, place, message, advice.severity, fix or advice.fix, subject)
