"""Prepares a trace for replay: finds each job's pool, and shifts or repeats it to the
given dates.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from itertools import pairwise
from math import ceil

from autoscaler.errors import UserError
from autoscaler.fleet import Fleet
from autoscaler.model.money import SECONDS_PER_DAY, day_of, midnight
from autoscaler.model.traces import TracedJob

MAX_JOBS = 5_000_000
_MAX_GAP_DAYS = 300
_WEEK_SECONDS = 7 * SECONDS_PER_DAY


@dataclass(frozen=True)
class Workload:
    """A trace's jobs, matched to a fleet's pools and ready to replay."""

    jobs: Sequence[tuple[TracedJob, str]]
    """The jobs in order of time, each with its pool."""
    unserved: Counter[tuple[str, ...]]
    """The number of jobs for each set of labels that no pool serves."""


def workload(
    fleet: Fleet, trace: Sequence[TracedJob], start: date | None = None, until: date | None = None
) -> Workload:
    """Builds a workload. A trace is shifted and repeated by whole weeks, so weekends
    stay weekends.
    """
    serving = cache(fleet.pools_serving)
    unserved: Counter[tuple[str, ...]] = Counter()
    jobs = []
    for job in trace:
        if pools := serving(job.labels, job.repository or None):
            jobs.append((job, pools[0]))
        else:
            unserved[job.labels] += 1
    if not jobs:
        raise UserError(
            f"no pool serves any job of the trace. {commonest(unserved)} "
            "Name a pool after each label, or list the label under a pool's 'labels'."
        )
    for (before, _), (after, _) in pairwise(jobs):
        if after.queued_at - before.queued_at > _MAX_GAP_DAYS * SECONDS_PER_DAY:
            raise UserError(
                f"the trace has no job between {day_of(before.queued_at)} (job {before.id}) and "
                f"{day_of(after.queued_at)} (job {after.id}). Correct the date, or split the file."
            )
    if start and not 2000 <= start.year < 2200:
        raise UserError(f"--start {start} is out of range. Give a day from 2000 to 2199.")
    if start or until:
        first = day_of(jobs[0][0].queued_at)
        if not (jobs := _recurring(jobs, first, start or first, until)):
            raise UserError("the trace has no job on those weekdays. Give a later --until.")
    return Workload(jobs, unserved)


def commonest(unserved: Counter[tuple[str, ...]]) -> str:
    sets = (f"[{', '.join(labels)}] ({count:,})" for labels, count in unserved.most_common(3))
    return f"The commonest labels are {', '.join(sets)}."


def _recurring(
    jobs: list[tuple[TracedJob, str]], first: date, start: date, until: date | None
) -> list[tuple[TracedJob, str]]:
    if until is None:
        shift = ceil((start - first).days / 7) * _WEEK_SECONDS
        return [(job._replace(queued_at=job.queued_at + shift), pool) for job, pool in jobs]
    if until <= start:
        raise UserError(f"--until {until} is not after the start, {start}. Give a later date.")
    days = (day_of(jobs[-1][0].queued_at) - first).days + 1
    if days < 7:
        raise UserError(f"--until repeats whole weeks, and the trace has {days} of 7 days.")
    cycle = days // 7 * _WEEK_SECONDS
    jobs = [(job, pool) for job, pool in jobs if job.queued_at < midnight(first) + cycle]
    begin, end = midnight(start) - midnight(first), midnight(until) - midnight(first)
    if len(jobs) * (end - begin) / cycle > MAX_JOBS:
        raise UserError(f"that would be over {MAX_JOBS:,} jobs. Give an earlier --until.")
    return [
        (job._replace(id=f"{job.id}/{n}", queued_at=job.queued_at + lap * cycle), pool)
        for n, lap in enumerate(range(int(begin // cycle), ceil(end / cycle)), 1)
        for job, pool in jobs
        if midnight(start) <= job.queued_at + lap * cycle < midnight(until)
    ]
