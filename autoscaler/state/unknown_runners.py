"""Rules for adopting runners that a cluster shows and the state has no record of."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

from autoscaler.fleet import Fleet
from autoscaler.fleet.names import is_runner_name, runner_prefix
from autoscaler.model.clusters import ObservedRunner
from autoscaler.model.runners import Runner
from autoscaler.model.timings import Timings

_MAX_DOUBTED = 200  # of one cluster, in the time for which a runner is remembered


def is_its_own(observation: ObservedRunner, cluster: str) -> bool:
    """The name is the test, so that no cluster can claim another's runner."""
    return observation.name.startswith(runner_prefix(observation.pool, cluster))


def has_former_name(observation: ObservedRunner, cluster: str, fleet: Fleet) -> bool:
    """It is named as we name runners, for a cluster that the fleet no longer has."""
    if cluster not in fleet.clusters or not is_runner_name(observation.name, observation.pool):
        return False
    return not any(is_its_own(observation, other) for other in fleet.clusters)


class UnverifiedRunners:
    """Limits the unknown runners that a donated cluster can report, since it could invent them."""

    def __init__(self, timings: Timings) -> None:
        self._seconds = timings.remembered
        self._lately = defaultdict[str, deque[float]](deque)

    def unproven(
        self,
        cluster: str,
        observations: Iterable[ObservedRunner],
        known: Mapping[str, Runner],
        fleet: Fleet,
        now: float,
    ) -> Iterator[ObservedRunner]:
        """As unregistered, so that each is retired, and is busy only if GitHub says so."""
        lately, offered = self._lately[cluster], fleet.clusters[cluster].pools
        while lately and lately[0] < now - self._seconds:
            lately.popleft()
        unknown = (observation for observation in observations if observation.name not in known)
        for observation in islice(unknown, _MAX_DOUBTED - len(lately)):
            if observation.pool in offered and is_its_own(observation, cluster):
                lately.append(now)
                yield replace(observation, marked_busy=False, registered=False, size=None)
