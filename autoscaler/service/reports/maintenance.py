"""Maintenance windows and the train in the admin API, and the warnings about them."""

from collections.abc import Iterator, Sequence
from math import inf

from autoscaler.api.maintenance import (
    NextTrain,
    PlannedWindow,
    Timetable,
    TrainReport,
    TrainStop,
    WindowReport,
)
from autoscaler.maintenance.rolling import departing, next_departure
from autoscaler.model.maintenance import Source, Step, Train, Window
from autoscaler.scheduling import Snapshot
from autoscaler.scheduling.maintenance import notice_needed, planned_windows
from autoscaler.service.reports.messages import timestamp

_MAX_WINDOWS = 1000


def window_report(window: Window) -> WindowReport:
    return WindowReport(
        id=window.id,
        source=window.source,
        cluster=window.cluster,
        node=window.node,
        starts=timestamp(window.starts),
        ends=timestamp(window.ends),
        reason=window.reason,
    )


def train_report(train: Train, now: float) -> TrainReport:
    return TrainReport(
        departed_at=timestamp(train.departed_at),
        step=train.step,
        since=timestamp(train.step_since),
        cluster=train.cluster,
        ahead=list(train.ahead),
        visited=list(train.visited),
        skipped=dict(train.skipped),
        waiting_for=train.note,
        halted=train.halted,
        attended=now < train.lease_until,
    )


def timetable(snapshot: Snapshot, train: Train | None, seconds: float) -> Timetable:
    now = snapshot.now
    known = (window for listed in snapshot.restrictions.windows.values() for window in listed)
    windows = [
        *planned_windows(snapshot.fleet, now, now + seconds),
        *(w for w in known if w.source is not Source.FLEET and w.starts <= now + seconds),
    ]
    windows = sorted(windows, key=lambda window: (window.starts, window.cluster))[:_MAX_WINDOWS]
    whole = [window for window in windows if window.node is None]
    return Timetable(
        windows=[
            PlannedWindow(
                **dict(window_report(window)),
                placement_stops=timestamp(window.starts - _notice(snapshot, window.cluster)),
                pauses=[] if window.node else list(_paused(window, whole, snapshot)),
            )
            for window in windows
        ],
        train=train_report(train, now) if train else None,
        next_train=_next_train(snapshot, train),
    )


def _notice(snapshot: Snapshot, cluster: str) -> float:
    """Return how long before a window placement stops for the cluster's slowest pool."""
    pools = snapshot.fleet.clusters[cluster].pools
    return max((notice_needed(snapshot, pool) for pool in pools), default=0)


def _paused(window: Window, whole: Sequence[Window], snapshot: Snapshot) -> Iterator[str]:
    """List the pools that have no open cluster when the window begins."""
    fleet = snapshot.fleet
    closes: dict[str, float] = {}
    for other in whole:  # in the order in which they start
        if (other.ends or inf) > window.starts:
            closes.setdefault(other.cluster, other.starts)
    for pool in fleet.clusters[window.cluster].pools:
        horizon = window.starts + notice_needed(snapshot, pool)
        if all(closes.get(cluster, inf) <= horizon for cluster in fleet.terms[pool]):
            yield pool


def _next_train(snapshot: Snapshot, last: Train | None) -> NextTrain | None:
    policy = snapshot.fleet.maintenance.train
    if policy is None or (departs := next_departure(policy, last, snapshot.now)) is None:
        return None
    train, stops, at = departing(snapshot.fleet, policy, departs), [], max(departs, snapshot.now)
    for cluster in train.ahead:
        drain = _notice(snapshot, cluster)
        stops.append(TrainStop(cluster=cluster, by=timestamp(at), drain_seconds=round(drain)))
        at += drain + policy.hook_timeout
    return NextTrain(departs=timestamp(departs), stops=stops, skipped=dict(train.skipped))


def maintenance_warnings(snapshot: Snapshot, train: Train | None) -> Iterator[str]:
    if train and train.halted:
        yield f"the maintenance train has halted: {train.halted}. See 'autoscaler maintenance plan'"
    elif train and train.step is not Step.ARRIVED and snapshot.now >= train.lease_until:
        held = f", and holds {cluster}" if (cluster := train.holds(snapshot.now)) else ""
        yield f"nobody drives the maintenance train{held}. Run 'autoscaler maintenance run'"
