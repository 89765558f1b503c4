"""Maps the container hooks' pods to their runners, and finds those whose runner is gone."""

from collections.abc import Iterator, Mapping

from autoscaler.arc.pods import PodState
from autoscaler.model.clusters import ENDED, Orphan

_STEP_PREFIX_LENGTH = 49  # of a runner's name, in the name of a container step's Job


class HookPods:
    """Tracks the container hooks' pods in one namespace, and which of them are orphans.

    It uses only the watch of pods, so that another watch's lag cannot make a pod seem orphaned.
    """

    def __init__(self, namespace: str, pods: Mapping[str, PodState]) -> None:
        self.orphans: dict[str, Orphan] = {}
        self._namespace, self._pods = namespace, pods
        self._owner: dict[str, str] = {}
        self._owned: dict[str, set[str]] = {}

    def of(self, runner: str) -> Iterator[PodState]:
        return (self._pods[name] for name in self._owned.get(runner, ()) if name in self._pods)

    def note(self, name: str) -> str | None:
        """Handles a change to any pod. Returns the pod's runner if the hooks created it."""
        if owner := self._owner.pop(name, None):
            self.orphans.pop(name, None)
            self._owned[owner].remove(name)
            if not self._owned[owner]:
                del self._owned[owner]
        if (pod := self._pods.get(name)) and pod.made_by:
            owner = self._owner[name] = pod.made_by
            self._owned.setdefault(owner, set()).add(name)
        for runner in {owner} if owner else {name, name[:_STEP_PREFIX_LENGTH]}:
            if runner in self._owned:
                self._review(runner)
        return owner

    def _review(self, runner: str) -> None:
        lives = self._lives(runner)
        for name in self._owned[runner]:
            if lives or name not in self._pods or self._pods[name].evicted:
                self.orphans.pop(name, None)
            else:
                self.orphans[name] = Orphan(self._namespace, name, runner)

    def _lives(self, runner: str) -> bool:
        if pod := self._pods.get(runner):
            return pod.phase not in ENDED
        return len(runner) == _STEP_PREFIX_LENGTH and any(
            name.startswith(runner) and not pod.made_by and pod.phase not in ENDED
            for name, pod in self._pods.items()
        )
