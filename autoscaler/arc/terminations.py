"""Detects evictions and out-of-memory kills, and remembers them after the pod is gone."""

from collections.abc import Mapping

from autoscaler.kube.api import Json
from autoscaler.kube.untrusted import part, parts, text, word
from autoscaler.model.terminations import Termination, TerminationReason

# The kubelet gives an eviction for a pod's own limit the same reason as one for node pressure.
_OWN_LIMITS = (
    "ephemeral local storage usage exceeds the total limit",
    "exceeded its local ephemeral storage limit",
    "Usage of EmptyDir volume",
)
_MAX_REMEMBERED = 1000


def eviction(message: str) -> Termination:
    own = any(words in message for words in _OWN_LIMITS)
    reason = TerminationReason.OVER_STORAGE_LIMIT if own else TerminationReason.EVICTED
    return Termination(reason, message)


def read_termination(status: Json) -> Termination | None:
    """Returns the eviction or out-of-memory kill that a pod's status shows, if any.

    The exit code is no help: a runner exits with 0 on SIGTERM, and after a step is killed.
    """
    if status.get("reason") == "Evicted":
        return eviction(text(status.get("message")))
    for condition in parts(status.get("conditions")):
        if (condition.get("type"), condition.get("status")) == ("DisruptionTarget", "True"):
            return eviction(text(condition.get("message")) or word(condition.get("reason")))
    for kind in ("containerStatuses", "initContainerStatuses"):
        for container in parts(status.get(kind)):
            ends = (part(container, state, "terminated") for state in ("state", "lastState"))
            if any(end.get("reason") == "OOMKilled" for end in ends):
                name = word(container.get("name"))
                return Termination(TerminationReason.OUT_OF_MEMORY, container=name)
    return None


class Terminations:
    """Remembers each runner's first termination, since ARC may delete its pod before a pass sees
    it.
    """

    def __init__(self) -> None:
        self._by_runner: dict[str, Termination] = {}
        self._copy: Mapping[str, Termination] | None = None

    @property
    def items(self) -> Mapping[str, Termination]:
        """The terminations by runner. The same mapping is returned until one is added."""
        if self._copy is None:
            self._copy = dict(self._by_runner)
        return self._copy

    def add(self, runner: str, termination: Termination) -> None:
        if runner in self._by_runner:
            return
        if len(self._by_runner) >= _MAX_REMEMBERED:
            del self._by_runner[next(iter(self._by_runner))]
        self._by_runner[runner], self._copy = termination, None
