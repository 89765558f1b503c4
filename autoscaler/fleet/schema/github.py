"""The `github` section: the repositories, organisations or enterprises that send jobs."""

from typing import NamedTuple

from pydantic import field_validator

from autoscaler.fleet.addresses import ScopeUrl
from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.schema.base import Name, Section
from autoscaler.fleet.values import Count


class ScaleSetAddress(NamedTuple):
    """What identifies a scale set on GitHub: its target, runner group and name."""

    target: str | None
    runner_group: str
    name: str


class Target(Section):
    """A GitHub repository, organisation or enterprise in which runners register."""

    url: ScopeUrl
    """The URL of the repository, organisation or enterprise, on github.com or GitHub Enterprise
    Server."""
    runner_group: str = "Default"
    """The runner group that holds the scale sets. It must exist."""
    registrations_per_5_minutes: Count = 1500
    """GitHub's rate limit on registering new runners. Lower it if other runners register in the
    same repository, organisation or enterprise."""

    @field_validator("registrations_per_5_minutes")
    @classmethod
    def _some(cls, limit: int) -> int:
        if not limit:
            raise BadValueError("no runner could ever register", "Use 1 or more.")
        return limit


class GitHub(Target):
    """The main GitHub target, and any additional ones."""

    targets: dict[Name, Target] = {}
    """Additional organisations or repositories on the same GitHub host. A pool selects one with
    `github_target`."""
