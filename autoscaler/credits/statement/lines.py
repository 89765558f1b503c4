"""Allocates the ledger's charges to pools and repositories, as the lines of a statement."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from autoscaler.credits.ledger import Ledger
from autoscaler.credits.settlement import SettledDay
from autoscaler.credits.statement.figures import Figures, apportioned, cpus_and_gpus, millionths
from autoscaler.fleet import Fleet
from autoscaler.model.money import Meter, Usage


class Heading(NamedTuple):
    """The name of a statement's row. Its kind tells a real name from a placeholder such as IDLE."""

    name: str
    kind: str


IDLE = Heading("(runners without a job)", "idle")
UNKNOWN = Heading("(unknown repository)", "unknown_repository")
UNRECORDED = Heading("(use not recorded)", "unrecorded")
OVERHEAD = Heading("(billed apart from runners)", "overhead")


class RunnerTime(NamedTuple):
    """The runner time of one meter that went to one repository, or to idling."""

    meter: Meter
    repository: Heading
    size: tuple[tuple[str, int], ...]
    milliseconds: int
    jobs: int = 0


@dataclass(frozen=True, slots=True)
class Line:
    """One day's figures for one account, cluster, pool and repository."""

    day: date
    account: str | None
    cluster: str
    pool: Heading
    repository: Heading
    figures: Figures
    basis: str | None = None


def runner_times(
    fleet: Fleet, charges: Mapping[Meter, int], usage: Usage, first: date, last: date
) -> Iterator[RunnerTime]:
    unexplained = Counter({meter: n for meter, n in charges.items() if first <= meter.day <= last})
    for use in usage.milliseconds.keys() | usage.jobs.keys():
        if first <= use.meter.day <= last:
            unexplained[use.meter] -= usage.milliseconds[use]
            heading = _heading(use.repository)
            yield RunnerTime(use.meter, heading, use.size, usage.milliseconds[use], usage.jobs[use])
    for meter, milliseconds in (+unexplained).items():
        terms = fleet.terms.get(meter.pool, {}).get(meter.cluster)
        yield RunnerTime(
            meter, UNRECORDED, tuple(terms.size.items()) if terms else (), milliseconds
        )


def lines_of(
    times: Iterable[RunnerTime], ledger: Ledger, days: Iterable[tuple[str, SettledDay]]
) -> Iterator[Line]:
    """Splits each account's day among its clusters by cost, each with the same share of credit."""
    groups: defaultdict[tuple[str | None, date, str], list[RunnerTime]] = defaultdict(list)
    for time in times:
        groups[time.meter.account, time.meter.day, time.meter.cluster].append(time)
    for account, day in days:
        costs = ledger.costs(account).on(day.day)
        weights = [millionths(cost.amount * 1000) for cost in costs.values()]
        charges = apportioned(millionths(day.charged), weights)
        credit = apportioned(millionths(day.credit_used), charges)
        for cluster, charged, used in zip(costs, charges, credit, strict=True):
            key = account, day.day, cluster
            yield from _shared(*key, groups.pop(key, []), charged, used, costs[cluster].basis)
    for unpaid, group in groups.items():
        yield from _shared(*unpaid, group)


def _shared(
    account: str | None,
    day: date,
    cluster: str,
    times: list[RunnerTime],
    charged: int = 0,
    credit_used: int = 0,
    basis: str | None = None,
) -> Iterator[Line]:
    times.sort(key=lambda s: (s.meter.pool, s.meter.price_per_hour, s[1:]))  # steady rounding
    weights = [int(time.meter.price_per_hour * 10**9) * time.milliseconds for time in times]
    charges = apportioned(charged, weights)
    credit = apportioned(credit_used, charges)

    def line(pool: Heading, repository: Heading, figures: Figures) -> Line:
        figures = figures._replace(
            idle_cost=figures.charged if repository == IDLE else 0,
            estimated=0 if basis == "billed" else figures.charged,
        )
        return Line(day, account, cluster, pool, repository, figures, basis if charged else None)

    for time, part, used in zip(times, charges, credit, strict=True):
        cpu, gpu = (amount * time.milliseconds for amount in cpus_and_gpus(time.size))
        figures = Figures(time.jobs, cpu, gpu, charged=part, credit_used=used)
        yield line(Heading(time.meter.pool, "pool"), time.repository, figures)
    if charged and not any(weights):
        yield line(OVERHEAD, OVERHEAD, Figures(charged=charged, credit_used=credit_used))


def _heading(repository: str | None) -> Heading:
    if repository is None:
        return IDLE
    return Heading(repository, "repository") if repository else UNKNOWN
