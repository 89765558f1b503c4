"""A metric's value at each minute, and the two ways in which it reaches Prometheus."""

import re

from autoscaler.telemetry.catalogue import METRICS, MetricScope

HOUR = 60
DAY = 24 * HOUR
LEADER = "autoscaler_leader{}"
_OF_THE_FLEET = {metric.prometheus_name for metric in METRICS if metric.scope is MetricScope.FLEET}
_TERM = 4
"""Samples between hand-overs: few enough that one falls within every `for`."""


def steps(first, changes=None):
    """`first`, and from each minute in `changes` another value. None is no series."""
    changes = sorted({0: first, **(changes or {})}.items())
    return lambda minute: [value for start, value in changes if start <= minute][-1]


def total(first, changes=None):
    """What rises by that much a minute."""
    changes = sorted({0: first, **(changes or {})}.items())
    ends = [start for start, _ in changes[1:]] + [float("inf")]
    return lambda minute: sum(
        rate * max(0, min(minute, end) - start)
        for (start, rate), end in zip(changes, ends, strict=True)
    )


def alternating(one, other, minutes):
    return lambda minute: other if minute // minutes % 2 else one


def scraped(series, minutes):
    """From two replicas that keep handing over. A sample a minute also sees the gap between."""
    gap = minutes.step == 1
    leaders = [
        None if gap and n % _TERM == _TERM - 1 else "ab"[n // _TERM % 2]
        for n in range(len(minutes))
    ]
    for name, values in _sampled(series, minutes):
        for replica in "ab":
            leading = [leader == replica for leader in leaders]
            if name == LEADER:
                own = [v and int(leads) for v, leads in zip(values, leading, strict=True)]
            elif _is_of_the_fleet(name):
                own = [v if leads else None for v, leads in zip(values, leading, strict=True)]
            else:
                own = [v and v / 2 for v in values]
            yield _input(name, own, f'instance="{replica}",pod="{replica}"', missing="stale")


def collected(series, minutes):
    """By remote write, where nothing marks a series as gone."""
    for name, values in _sampled(series, minutes):
        yield _input(name, values, "" if _is_of_the_fleet(name) else 'instance="a"', missing="_")


def _sampled(series, minutes):
    """The fleet's facts go when the leader does."""
    led = [_at(series.get(LEADER, 1), minute) for minute in minutes]
    for name, timeline in series.items():
        shown = [leads or not _is_of_the_fleet(name) for leads in led]
        yield name, [_at(timeline, m) if s else None for m, s in zip(minutes, shown, strict=True)]


def _at(timeline, minute):
    return timeline(minute) if callable(timeline) else timeline


def _is_of_the_fleet(name):
    return name.partition("{")[0] in _OF_THE_FLEET


def _input(name, values, labels, missing):
    return {
        "series": re.sub(r"\{", "{" + labels + "," * bool(labels), name, count=1),
        "values": " ".join(missing if value is None else str(value) for value in values),
    }
