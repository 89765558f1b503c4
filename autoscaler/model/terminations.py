"""Why Kubernetes ended one of a runner's pods, or a container in it."""

from dataclasses import dataclass
from enum import StrEnum


class TerminationReason(StrEnum):
    """Why a pod or container was ended. The values appear in JSON."""

    OUT_OF_MEMORY = "out_of_memory"
    OVER_STORAGE_LIMIT = "over_storage_limit"
    EVICTED = "evicted"  # by node pressure, preemption, a taint or the eviction API


@dataclass(frozen=True, slots=True)
class Termination:
    """An eviction or an OOM kill, and the pod and container that it hit."""

    reason: TerminationReason
    message: str = ""
    """In Kubernetes' own words."""
    container: str = ""
    """The one that ran out of memory."""
    in_job_pod: bool = False
    """It was a pod that the container hooks made, and not the runner's own."""

    @property
    def is_over_limit(self) -> bool:
        """Whether the pod passed a limit of its own, as it would have on any node."""
        return self.reason is not TerminationReason.EVICTED

    def __str__(self) -> str:
        pod = "its job's pod" if self.in_job_pod else "its runner's pod"
        if self.reason is TerminationReason.OUT_OF_MEMORY:
            return f"the container '{self.container}' of {pod} ran out of memory"
        return f"{pod} was evicted: {self.message}" if self.message else f"{pod} was evicted"
