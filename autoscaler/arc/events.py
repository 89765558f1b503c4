"""Watches Kubernetes Events for what a pod's status omits: evictions and node scale-ups."""

from collections.abc import Callable
from dataclasses import dataclass

from autoscaler.arc.objects import core_path
from autoscaler.arc.terminations import eviction
from autoscaler.kube import untrusted
from autoscaler.kube.api import Api, Json
from autoscaler.kube.informer import Informer
from autoscaler.kube.optional_watch import OptionalWatch
from autoscaler.kube.untrusted import part, text, word
from autoscaler.model.terminations import Termination

# A field selector has no "or", so this one excludes the events that every pod has.
_ROUTINE = ("Scheduled", "Pulling", "Pulled", "Created", "Started", "Killing")
_FIELDS = ",".join(
    (
        "involvedObject.kind=Pod",
        "reportingComponent!=default-scheduler",
        *(f"reason!={reason}" for reason in _ROUTINE),
    )
)
_NODE_IS_COMING = {
    "TriggeredScaleUp": True,  # the Cluster Autoscaler's, as are the next two
    "NotTriggerScaleUp": False,
    "FailedScaleUp": False,
    "Nominated": True,  # Karpenter's
}


@dataclass(frozen=True, slots=True)
class PodEvent:
    """An Event that says that a pod was evicted, or whether a node is being added for it."""

    pod: str
    at: float
    scaling_up: bool = False
    termination: Termination | None = None


def read_event(item: Json) -> PodEvent | None:
    if not (pod := untrusted.name(part(item, "involvedObject").get("name"))):
        return None
    reason = word(item.get("reason"))
    at = untrusted.moment(item.get("lastTimestamp") or item.get("eventTime")) or 0
    if reason == "Evicted":
        return PodEvent(pod, at, termination=eviction(text(item.get("message"))))
    if reason == "FailedScheduling" and part(item, "source").get("component") == "karpenter":
        return PodEvent(pod, at)
    return PodEvent(pod, at, _NODE_IS_COMING[reason]) if reason in _NODE_IS_COMING else None


class PodEvents(OptionalWatch[PodEvent]):
    """Tracks the latest eviction or scale-up Event of each pod in a namespace."""

    def __init__(self, api: Api, namespace: str, changed: Callable[[str], None]) -> None:
        path = core_path(namespace, "events")
        super().__init__(Informer(api, path, read_event, self._note, "", _FIELDS))
        self.latest: dict[str, PodEvent] = {}
        self._noted: dict[str, PodEvent] = {}
        """Keyed by the Event's own name, which is all that its deletion reports."""
        self._changed = changed

    def scaling_up(self, pod: str) -> bool:
        return pod in self.latest and self.latest[pod].scaling_up

    def _note(self, name: str) -> None:
        if (old := self._noted.pop(name, None)) and self.latest.get(old.pod) is old:
            del self.latest[old.pod]
        if event := self._informer.items.get(name):
            self._noted[name] = event
            if event.at >= self.latest.get(event.pod, event).at:
                self.latest[event.pod] = event
        if changed := event or old:
            self._changed(changed.pod)
