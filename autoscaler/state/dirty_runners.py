"""Which runners a pass must look at. Nearly all are running a job or are gone, and need nothing."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from autoscaler.model.clusters import CONNECTING, ClusterView, ObservedRunner
from autoscaler.model.runners import Runner


class DirtyRunners:
    def __init__(self, names: Iterable[str]) -> None:
        self.dirty = dict.fromkeys(names)
        self._quiet: defaultdict[str, dict[str, ObservedRunner]] = defaultdict(dict)
        """By cluster: they need nothing for as long as this is what it shows."""
        self._alarms: list[tuple[float, str]] = []

    def mark_dirty(self, runner: Runner) -> None:
        self.dirty[runner.name] = None
        self._quiet[runner.cluster].pop(runner.name, None)

    def leave_while(self, runner: Runner, observation: ObservedRunner) -> None:
        self.dirty.pop(runner.name, None)
        self._quiet[runner.cluster][runner.name] = observation

    def leave_until(self, runner: Runner, at: float) -> None:
        self.dirty.pop(runner.name, None)
        heapq.heappush(self._alarms, (at, runner.name))

    def wake(
        self, views: Mapping[str, ClusterView], known: Mapping[str, Runner], now: float
    ) -> None:
        for cluster, quiet in self._quiet.items():
            if (view := views.get(cluster)) is None or view.reachable:
                shown = (view or CONNECTING).runners.get
                for name in [
                    name for name, observation in quiet.items() if shown(name) is not observation
                ]:
                    self.mark_dirty(known[name])
        while self._alarms and self._alarms[0][0] <= now:
            if runner := known.get(heapq.heappop(self._alarms)[1]):
                self.mark_dirty(runner)

    def unfamiliar(self, cluster: str, view: ClusterView) -> Iterator[ObservedRunner]:
        """All that might be strays."""
        quiet = self._quiet[cluster]
        return (view.runners[name] for name in sorted(view.runners.keys() - quiet.keys()))
