"""Which runner each pod of the container hooks belongs to, and which have outlived theirs."""

from collections.abc import Iterator, Mapping

from autoscaler.arc.pods import PodState
from autoscaler.model.clusters import ENDED, Orphan

_STEP_PREFIX_LENGTH = 49  # of a runner's name, in the name of a container step's Job


class HookPods:
    """It judges by the watch of pods alone, so no other watch's lag can make an orphan."""

    def __init__(self, namespace: str, pods: Mapping[str, PodState]) -> None:
        self.orphans: dict[str, Orphan] = {}
        self._namespace, self._pods = namespace, pods
        self._maker: dict[str, str] = {}
        self._made: dict[str, set[str]] = {}

    def of(self, runner: str) -> Iterator[PodState]:
        return (self._pods[name] for name in self._made.get(runner, ()) if name in self._pods)

    def note(self, name: str) -> str | None:
        """Take in a change to any pod. If the hooks made that pod, return its runner."""
        if maker := self._maker.pop(name, None):
            self.orphans.pop(name, None)
            self._made[maker].remove(name)
            if not self._made[maker]:
                del self._made[maker]
        if (pod := self._pods.get(name)) and pod.made_by:
            maker = self._maker[name] = pod.made_by
            self._made.setdefault(maker, set()).add(name)
        for runner in {maker} if maker else {name, name[:_STEP_PREFIX_LENGTH]}:
            if runner in self._made:
                self._review(runner)
        return maker

    def _review(self, runner: str) -> None:
        lives = self._lives(runner)
        for name in self._made[runner]:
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
