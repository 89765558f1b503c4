"""Finds the runners that are recorded under a cluster's former name."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from autoscaler.fleet import Fleet
from autoscaler.model.clusters import ClusterView
from autoscaler.model.runners import Runner, RunnerState
from autoscaler.scheduling.runner_index import RunnerLocation


def renamed(
    runners: Iterable[Runner],
    locations: Collection[RunnerLocation],
    views: Mapping[str, ClusterView],
    fleet: Fleet,
) -> Iterator[tuple[Runner, str]]:
    """Each with its cluster's new name. If the context changed too, the cluster must show it."""
    if not (former := {cluster for cluster, _, _ in locations} - fleet.clusters.keys()):
        return
    present = [(name, views[name]) for name in fleet.clusters if name in views]
    for runner in [r for r in runners if r.cluster in former and r.state is not RunnerState.GONE]:
        for name, view in present:
            # A runner's name is no secret, so a donor that shows one has proved nothing.
            shown = runner.name in view.runners and not fleet.is_donated(name)
            if shown or runner.cluster in view.former_names:
                yield runner, name
                break
