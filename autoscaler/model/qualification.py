"""The checklist that a cluster must pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from autoscaler.model.checks import Check
from autoscaler.model.onboarding import Identity


class Item(StrEnum):
    """The checks of a qualification. The values appear in JSON."""

    IDENTITY = "identity"
    VERSIONS = "versions"
    RBAC_ENOUGH = "rbac-enough"
    RBAC_NO_MORE = "rbac-no-more"
    TEMPLATES = "templates"
    POD_SECURITY = "pod-security"
    ADMISSION_POLICY = "admission-policy"
    QUOTA = "quota"
    START_UP = "start-up"
    NETWORK_POLICY = "network-policy"
    CPUS = "cpus"
    GPUS = "gpus"
    TELEMETRY = "telemetry"


@dataclass(frozen=True)
class Qualification:
    """The results of qualifying one cluster."""

    cluster: str
    pools: Sequence[str]
    at: float
    identity: Identity
    checks: Sequence[Check]

    @property
    def failed(self) -> list[str]:
        return list(dict.fromkeys(c.name for c in self.checks if c.result == "failed"))
