"""What must hold, judged by the simulators' records. Each function yields what does not."""

import time
from collections import Counter

from autoscaler.model.clusters import ENDED, Phase
from autoscaler.store.codec import METER, RUNNER
from autoscaler.store.connection import key

_NOTICE_SECONDS = 2
_RECOVERY_SECONDS = 60  # a lease, and a successor's first contact


# At every moment


def ceilings(stage):
    fleet, in_fleet = stage.fleet, Counter()
    at_github = {runner.name for runner in stage.world.runners.values()}
    for name, cluster in stage.clusters.items():
        pods = [seen for seen in cluster.runners.values() if _takes_room(seen)]
        in_fleet.update(seen.pool for seen in pods if seen.name in at_github)
        used = Counter()
        for pool, count in Counter(seen.pool for seen in pods).items():
            used.update({part: count * size for part, size in fleet.terms[pool][name].size.items()})
            if count > (most := fleet.clusters[name].pools[pool].max_runners or count):
                yield f"ceiling: {name} has {count} runners of {pool}, and allows {most}"
        for part, most in fleet.clusters[name].capacity.items():
            if used[part] > most:
                yield f"ceiling: {name} is over its {part}"
    for pool, count in in_fleet.items():
        if count > (most := fleet.pools[pool].max_runners or count):
            yield f"ceiling: {pool} has {count} runners, and allows {most}"


def _takes_room(sighting):
    """An object that the gateway has not let register has no pod."""
    return sighting.registered and sighting.phase not in {*ENDED, Phase.LOST}


# Soon after the last fault


def unsettled(stage):
    for job in stage.world.jobs.values():
        if not job.conclusion:
            yield f"every job runs: job {job.id} is still {job.status}"
    objects = {n: seen for c in stage.clusters.values() for n, seen in c.runners.items()}
    idle = {runner.name for found in stage.world.scale_sets.values() for runner in found.idle}
    warm = {name for name in idle & objects.keys() if objects[name].phase is Phase.RUNNING}
    for name, pool in stage.fleet.pools.items():
        if (count := sum(objects[runner].pool == name for runner in warm)) != pool.min_idle:
            yield f"warmth: {name} has {count} idle runners, and wants {pool.min_idle}"
    redis = stage.redis.direct
    kinds = {
        "objects": objects,
        "placeholders": [name for c in stage.clusters.values() for name in c.view().placeholders],
        "registrations": [runner.name for runner in stage.world.runners.values()],
        "runner records": redis.hkeys(key("runners")),
        "open jobs": redis.smembers(key("jobs", "open")),
        "rescues": redis.hkeys(key("rescues")),
    }
    for kind, names in kinds.items():
        if left := set(names) - warm:
            yield f"leak: {kind} {sorted(left)}"
    for scale_set in stage.world.scale_sets.values():
        if time.time() - scale_set.connected_at > 2 * stage.quirks.poll_seconds:
            yield f"listening: nobody polls {scale_set.name}"


def removed_while_busy(stage):
    for job in stage.world.jobs.values():
        if job.runner and job.runner.died_at and job.runner.name not in stage.lost:
            yield f"busy runner removed: {job.runner.name}, with job {job.id}"


def misbilled(stage):
    billed = Counter()
    for meter, milliseconds in stage.redis.direct.hgetall(key("ledger")).items():
        billed[METER.load(meter).cluster] += int(milliseconds) / 1000
    # Faults blur lifetimes by more than one charge, which only this exact sum can show.
    spans, now = Counter(), time.time()
    for record in map(RUNNER.load, stage.redis.runner_records):
        spans |= {(record.name, record.placed_at): record.billed_until - record.placed_at}
    if (excess := billed.total() - spans.total()) > 0.001 * len(spans):
        yield f"billed twice: the ledger has {excess:.1f} s that no runner's record has"
    for name, cluster in stage.clusters.items():
        least = most = 0
        for runner, (_, gone_at) in cluster.lifetimes.items():
            most += _noticed(gone_at or now, stage) - stage.routes[name].wanted_at[runner]
            began, ended = stage.running.get(runner, (0, 0))
            least += max(min(ended, now - stage.timings.billing - stage.timings.tick) - began, 0)
        if billed[name] > most:
            yield f"billed twice: {name} for {billed[name]:.0f} s of at most {most:.0f}"
        if billed[name] < least and not stage.data_lost:
            yield f"billed too little: {name} for {billed[name]:.0f} s of at least {least:.0f}"


def _noticed(at, stage):
    for began, ended in sorted(stage.blind_spells):
        if began - _NOTICE_SECONDS <= at <= ended + _RECOVERY_SECONDS:
            at = ended + _RECOVERY_SECONDS
    return at + _NOTICE_SECONDS


# Once every replica has been stopped


def left_behind(stage):
    for scale_set in stage.world.scale_sets.values():
        if scale_set.session_id:
            yield f"leak: the session of {scale_set.name}"
    for replica in stage.replicas:
        if not replica.task.done():
            yield f"leak: {replica.process.name} does not stop"
        elif error := replica.task.exception():
            yield f"crash: {replica.process.name}: {error!r}"
