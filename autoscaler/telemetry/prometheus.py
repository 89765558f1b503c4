"""Renders metrics in Prometheus' text format.

A large fleet has 100,000 series, and they are written on the scheduler's thread. Prometheus'
client library writes them all at once, which would hold up a pass.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate, islice

from autoscaler.telemetry.catalogue import Metric
from autoscaler.telemetry.meter import Readings, Series

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_LINES_PER_PIECE = 1000
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


def exposition(readings: Readings) -> Iterator[str]:
    """Yields the text in pieces, between which the caller can let other tasks run."""
    lines = _lines(readings)
    while piece := "".join(islice(lines, _LINES_PER_PIECE)):
        yield piece


def _lines(readings: Readings) -> Iterator[str]:
    for metric, numbers in readings.numbers.items():
        name, labelled = metric.prometheus_name, _labeller(metric.labels)
        yield _head(metric)
        for series, number in numbers.items():
            yield f"{name}{labelled(series)} {float(number)}\n"
    for metric, distributions in readings.distributions.items():
        name, labelled = metric.prometheus_name, _labeller(metric.labels)
        bounded = _labeller((*metric.labels, "le"))
        bounds = [*(f"{bound:g}" for bound in metric.buckets), "+Inf"]
        yield _head(metric)
        for series, (counts, total) in distributions.items():
            for bound, count in zip(bounds, accumulate(counts), strict=True):
                yield f"{name}_bucket{bounded((*series, bound))} {count}\n"
            yield f"{name}_sum{labelled(series)} {total}\n"
            yield f"{name}_count{labelled(series)} {sum(counts)}\n"


def _head(metric: Metric) -> str:
    name = metric.prometheus_name
    return f"# HELP {name} {metric.description}\n# TYPE {name} {metric.kind}\n"


def _labeller(labels: tuple[str, ...]) -> Callable[[Series], str]:
    def labelled(series: Series) -> str:
        pairs = ",".join(filter(None, map(_pair, labels, series)))
        return pairs and f"{{{pairs}}}"

    return labelled


@lru_cache(maxsize=4096)
def _pair(label: str, value: str) -> str:
    return value and f'{label}="{value.translate(_ESCAPES)}"'
