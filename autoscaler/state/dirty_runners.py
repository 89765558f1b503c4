"""Which runners a pass must look at. Nearly all are running a job or are gone, and need nothing."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from autoscaler.model.clusters import CONNECTING, ClusterView, ObservedRunner
from autoscaler.model.runners import Runner


class DirtyRunners:
    """The runners that have changed or are due, as opposed to those that a pass can skip."""

    def __init__(self, names: Iterable[str]) -> None:
        self.dirty = dict.fromkeys(names)
        self._clean: defaultdict[str, dict[str, ObservedRunner]] = defaultdict(dict)
        """By cluster: they need nothing for as long as this is what it shows."""
        self._due: list[tuple[float, str]] = []

    def mark_dirty(self, runner: Runner) -> None:
        self.dirty[runner.name] = None
        self._clean[runner.cluster].pop(runner.name, None)

    def skip_while(self, runner: Runner, observation: ObservedRunner) -> None:
        self.dirty.pop(runner.name, None)
        self._clean[runner.cluster][runner.name] = observation

    def skip_until(self, runner: Runner, at: float) -> None:
        self.dirty.pop(runner.name, None)
        heapq.heappush(self._due, (at, runner.name))

    def wake(
        self, views: Mapping[str, ClusterView], known: Mapping[str, Runner], now: float
    ) -> None:
        for cluster, quiet in self._clean.items():
            if (view := views.get(cluster)) is None or view.reachable:
                shown = (view or CONNECTING).runners.get
                for name in [
                    name for name, observation in quiet.items() if shown(name) is not observation
                ]:
                    self.mark_dirty(known[name])
        while self._due and self._due[0][0] <= now:
            if runner := known.get(heapq.heappop(self._due)[1]):
                self.mark_dirty(runner)

    def possibly_unknown(self, cluster: str, view: ClusterView) -> Iterator[ObservedRunner]:
        """The observed runners that the state might have no record of."""
        quiet = self._clean[cluster]
        return (view.runners[name] for name in sorted(view.runners.keys() - quiet.keys()))
