"""The `maintenance` sections: clusters' maintenance windows, and rolling maintenance."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count
from typing import Self

from pydantic import field_validator, model_validator

from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.schema.base import Names, Section, written
from autoscaler.fleet.values import Moment, Seconds, Timezone

_DAY = 86400
_MAX_SECONDS = 366 * _DAY


class Recurring(Section):
    """A time that occurs once, or repeats every whole number of days."""

    starts: Moment
    """The date and time of the first occurrence, such as `2026-03-01 02:00`."""
    every: Seconds | None = None
    """The interval between occurrences, in whole days, such as `7d`. Without it, there is only one
    occurrence."""
    timezone: Timezone = written("UTC")
    """The time zone of `starts`, unless `starts` has a UTC offset. Repeats keep the same local time
    in this zone."""

    @field_validator("every")
    @classmethod
    def _whole_days(cls, seconds: float | None) -> float | None:
        if seconds is not None and (seconds % _DAY or not 0 < seconds <= _MAX_SECONDS):
            raise BadValueError("it is not 1 to 366 whole days", "Write one such as 7d or 28d.")
        return seconds

    def times(self, since: float) -> Iterator[float]:
        """Yield the start times in order, from the last one at or before `since` if there is
        one."""
        first = self.starts.replace(tzinfo=self.starts.tzinfo or self.timezone)
        first = first.astimezone(self.timezone)
        if not self.every:
            yield first.timestamp()
            return
        step = timedelta(seconds=self.every)
        for number in count(
            max((datetime.fromtimestamp(since, self.timezone) - first) // step - 1, 0)
        ):
            if (first + (number + 1) * step).timestamp() > since:
                yield (first + number * step).timestamp()


class MaintenanceWindow(Recurring):
    """A period, single or repeating, during which a cluster must be free of jobs."""

    duration: Seconds
    """How long the window lasts, such as `4h`."""
    reason: str = ""
    """Why the window exists. `status` and `explain` show this text."""

    @model_validator(mode="after")
    def _ends(self) -> Self:
        if not 0 < self.duration < (self.every or _MAX_SECONDS):
            fix = "Make it above 0, and shorter than 'every' and than a year."
            raise BadValueError("its duration is out of range", fix)
        return self


class RollingMaintenanceSchedule(Recurring):
    """The schedule and timeouts of rolling maintenance, which takes one cluster at a time."""

    clusters: Names = ("*",)
    """Globs of the clusters to maintain. They are taken in the order of their promotion stages, and
    within a stage in the file's order."""
    may_pause: Names = ()
    """Globs of pools whose jobs may wait while their last available cluster is in maintenance."""
    drain_timeout: Seconds = written("12h")
    """How long to wait for a cluster's jobs to end, or for other clusters to be able to take over
    its pools."""
    hook_timeout: Seconds = written("2h")
    """How long the maintenance hook may run on one cluster."""

    @field_validator("drain_timeout", "hook_timeout")
    @classmethod
    def _some_time(cls, seconds: float) -> float:
        if not 0 < seconds <= _MAX_SECONDS:
            raise BadValueError("it is out of range", "Write one such as 2h.")
        return seconds


class Maintenance(Section):
    """The fleet-wide maintenance settings."""

    train: RollingMaintenanceSchedule | None = None
    """Rolling maintenance: when `autoscaler maintenance run` drains each cluster in turn and runs
    your hook on it."""
