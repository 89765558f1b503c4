"""Where jobs come from."""

from typing import NamedTuple

from pydantic import field_validator

from autoscaler.fleet.addresses import ScopeUrl
from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.schema.base import Name, Section
from autoscaler.fleet.values import Count


class ScaleSetAddress(NamedTuple):
    target: str | None
    runner_group: str
    name: str


class Target(Section):
    url: ScopeUrl
    """The repository, organisation or enterprise, on github.com or GitHub Enterprise Server."""
    runner_group: str = "Default"
    """The runner group that holds the scale sets. It must exist."""
    registrations_per_5_minutes: Count = 1500
    """GitHub's limit on new runners. Lower it if other runners register in the same scope."""

    @field_validator("registrations_per_5_minutes")
    @classmethod
    def _some(cls, limit: int) -> int:
        if not limit:
            raise BadValueError("no runner could ever register", "Use 1 or more.")
        return limit


class GitHub(Target):
    targets: dict[Name, Target] = {}
    """Further organisations or repositories on the same host, for pools that name one."""
