"""The newest release of GitHub's runner in the status report, and warnings about old images."""

from collections.abc import Iterator

from autoscaler.api.status import RunnerRelease
from autoscaler.model.money import SECONDS_PER_DAY
from autoscaler.model.releases import ACCEPTED_DAYS, URGENT_DAYS, time_left
from autoscaler.scheduling import Snapshot
from autoscaler.scheduling.runner_age import oldest_images
from autoscaler.service.controllers.github.releases import ReleaseWatch
from autoscaler.service.reports.messages import timestamp


def release_report(watch: ReleaseWatch) -> RunnerRelease:
    known = watch.known
    return RunnerRelease(
        version=known.newest.name if known else None,
        published_at=timestamp(known.newest.published_at) if known else None,
        checked_at=timestamp(known.checked_at) if known else None,
        problem=str(watch.problem) if watch.problem else None,
    )


def release_warnings(snapshot: Snapshot, watch: ReleaseWatch) -> Iterator[str]:
    if (known := watch.known) is None:
        return
    if watch.problem and snapshot.now - known.checked_at > SECONDS_PER_DAY:
        yield (
            f"the runner's releases were last looked up at {timestamp(known.checked_at)}, so "
            f"{known.newest.name} may no longer be the newest: {watch.problem}"
        )
    for name, (left, image) in oldest_images(snapshot, known).items():
        if left >= ACCEPTED_DAYS:
            continue
        pool = snapshot.fleet.pools[name]
        if not (pool.follows_releases or pool.image_policy):
            fix = f"Set pools.{name}.image to one with {known.newest.name}, or remove the key"
        elif left < URGENT_DAYS:  # until then, a newer one is on its way through the stages
            fix = f"Find out why {known.newest.name} has not replaced it on every cluster"
        else:
            continue
        yield f"pool {name}: {time_left(image, left)}. {fix}"
