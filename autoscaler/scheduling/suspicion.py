"""Whether empty books are new or lost. Only what has outlived them can tell."""

from collections.abc import Mapping
from math import inf

from autoscaler.model.changes import Stored
from autoscaler.model.scale_sets import ScaleSetView
from autoscaler.model.timings import Timings


class Suspicion:
    def __init__(self, stored: Stored, timings: Timings) -> None:
        self._timings = timings
        self._until: float | None = -inf if stored.revision else None
        self._sign = "Redis had lost its data" if stored.emptied else None

    def hear_of_stray(self, cluster: str) -> None:
        self._sign = self._sign or f"Redis was empty, though {cluster} had runners of ours"

    def confirmed(self, scale_sets: Mapping[str, ScaleSetView], now: float) -> str | None:
        """The sign of a loss, the first time that there is one."""
        if self._until is None:
            self._until = now + self._timings.remembered
        if now >= self._until:
            return None
        for pool in (pool for pool, view in scale_sets.items() if view.inherited):
            self._sign = self._sign or f"Redis was empty, though GitHub had {pool}'s scale set"
        if self._sign:
            self._until = -inf
        return self._sign
