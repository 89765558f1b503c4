"""How long GitHub will still accept the runner that each pool uses."""

from typing import NamedTuple

from autoscaler.model.releases import Releases
from autoscaler.scheduling.snapshot import Snapshot


class Age(NamedTuple):
    """The days for which GitHub will still accept the runner in an image."""

    days_left: float
    """Negative once they are over."""
    image: str


def oldest_images(snapshot: Snapshot, releases: Releases | None) -> dict[str, Age]:
    """Each pool's oldest on any cluster, leaving out images whose runner is not known."""
    if releases is None:
        return {}
    in_use: dict[str, dict[str, float]] = {}
    for (_, name), rollout in snapshot.rollouts.items():
        images, trial = in_use.setdefault(name, {}), rollout.in_use
        images[trial.image] = min(trial.since, images.get(trial.image, trial.since))
    found = {}
    for name, pool in snapshot.fleet.pools.items():
        declared = {} if pool.follows_releases or pool.image_policy else {pool.image: snapshot.now}
        ages = [
            Age(left, image)
            for image, since in in_use.get(name, declared).items()
            if (left := releases.days_left(image, snapshot.now, since)) is not None
        ]
        if ages:
            found[name] = min(ages)
    return found
