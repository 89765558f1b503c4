"""Turn a runner's lifetime into ledger lines."""

from dataclasses import replace
from datetime import date, timedelta
from fractions import Fraction

from autoscaler.model.money import Meter, cost
from autoscaler.model.runners import Runner

_MILLISECONDS_PER_DAY = 86_400_000
_EPOCH = date(1970, 1, 1)


def accrue(runner: Runner, until: float) -> tuple[Runner, dict[Meter, int]]:
    """The runner billed up to `until`, and the milliseconds that this adds to each UTC day.

    Only the two ends are rounded, so a lifetime costs the same however often it is billed. The
    caller stores both results in one transaction, which is what makes a charge happen once.
    """
    start, end = _milliseconds(runner.billed_until), _milliseconds(until)
    if not runner.created or end <= start:
        return runner, {}
    charges = {}
    while start < end:
        days = start // _MILLISECONDS_PER_DAY
        stop = min(end, (days + 1) * _MILLISECONDS_PER_DAY)
        day = _EPOCH + timedelta(days=days)
        meter = Meter(day, runner.account, runner.cluster, runner.pool, runner.price_per_hour)
        charges[meter] = stop - start
        start = stop
    return replace(runner, billed_until=until), charges


def cost_so_far(runner: Runner) -> Fraction:
    billed = _milliseconds(runner.billed_until) - _milliseconds(runner.placed_at)
    return cost(runner.price_per_hour, billed)


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
