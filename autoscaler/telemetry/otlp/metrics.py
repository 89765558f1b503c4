"""Exports metrics over OTLP. All are cumulative, so a lost batch loses no count."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar

from opentelemetry.sdk.metrics import export as sdk
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from autoscaler import __version__
from autoscaler.telemetry.catalogue import Metric, MetricKind, MetricScope
from autoscaler.telemetry.meter import Distribution, Readings, Series
from autoscaler.telemetry.otlp.exporters import Exporter

log = logging.getLogger("opentelemetry")  # which is kept from flooding the log

T = TypeVar("T")

_POINTS_PER_REQUEST = 2000  # a collector refuses gRPC messages above 4 MB
_CUMULATIVE = sdk.AggregationTemporality.CUMULATIVE
_LIBRARY = InstrumentationScope("autoscaler", __version__)
_OF_ONE_PROCESS = ("service.instance.", "host.", "process.", "container.", "k8s.", "os.")


class MetricSender:
    """Sends the latest metric readings over OTLP from a background thread."""

    def __init__(self, exporter: Exporter, resource: Resource) -> None:
        self._exporter, self._started_at = exporter, time.time_ns()
        # Every leader writes the same fleet series, so that a former leader's do not linger beside
        # them.
        shared = {k: v for k, v in resource.attributes.items() if not k.startswith(_OF_ONE_PROCESS)}
        self._resources = {MetricScope.REPLICA: resource, MetricScope.FLEET: Resource(shared)}
        self._latest: deque[tuple[Readings, int]] = deque(maxlen=1)
        self._wake, self._closed = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="metrics", daemon=True)
        self._thread.start()

    def send(self, readings: Readings) -> None:
        """Queues readings for export, in place of any that are still waiting."""
        self._latest.append((readings, time.time_ns()))
        self._wake.set()

    def shutdown(self) -> None:
        self._closed = True
        self._wake.set()
        self._thread.join()
        self._exporter.shutdown()

    def _run(self) -> None:
        while self._latest or not self._closed:
            if not self._latest:
                self._wake.wait()
                self._wake.clear()
                continue
            try:
                readings, now = self._latest.pop()
                for portion in _portions(readings):  # none is encoded for a collector that is gone
                    result = self._exporter.export(self._encoded(portion, now))
                    if result is not sdk.MetricExportResult.SUCCESS:
                        break
            except Exception as error:
                log.error("metrics were not sent: %r", error)

    def _encoded(self, readings: Readings, now: int) -> sdk.MetricsData:
        metrics: dict[MetricScope, list[sdk.Metric]] = {}
        for metric, data in self._data(readings, now):
            entry = sdk.Metric(metric.name, metric.description, metric.unit, data)
            metrics.setdefault(metric.scope, []).append(entry)
        return sdk.MetricsData(
            [
                sdk.ResourceMetrics(
                    self._resources[scope], [sdk.ScopeMetrics(_LIBRARY, ms, "")], ""
                )
                for scope, ms in metrics.items()
            ]
        )

    def _data(self, readings: Readings, now: int) -> Iterator[tuple[Metric, Any]]:
        for metric, numbers in readings.numbers.items():
            # The fleet's totals began before this process, at a time that is not recorded.
            start = self._started_at if metric.scope is MetricScope.REPLICA else 0
            points = [
                sdk.NumberDataPoint(_attributes(metric, series), start, now, float(value))
                for series, value in numbers.items()
            ]
            counts = metric.kind is MetricKind.COUNTER
            yield metric, sdk.Sum(points, _CUMULATIVE, True) if counts else sdk.Gauge(points)
        for metric, distributions in readings.distributions.items():
            spreads = [self._spread(metric, *pair, now) for pair in distributions.items()]
            yield metric, sdk.Histogram(spreads, _CUMULATIVE)

    def _spread(
        self, metric: Metric, series: Series, seen: Distribution, now: int
    ) -> sdk.HistogramDataPoint:
        unknown: Any = None  # OTLP lets the least and the greatest be left out
        return sdk.HistogramDataPoint(
            attributes=_attributes(metric, series),
            start_time_unix_nano=self._started_at,
            time_unix_nano=now,
            count=sum(seen.counts),
            sum=seen.total,
            bucket_counts=seen.counts,
            explicit_bounds=metric.buckets,
            min=unknown,
            max=unknown,
        )


def _portions(readings: Readings) -> Iterator[Readings]:
    for numbers in _split(readings.numbers):
        yield Readings(numbers, {})
    for distributions in _split(readings.distributions):
        yield Readings({}, distributions)


def _split(metrics: dict[Metric, dict[Series, T]]) -> Iterator[dict[Metric, dict[Series, T]]]:
    points = ((metric, *point) for metric, values in metrics.items() for point in values.items())
    while some := list(islice(points, _POINTS_PER_REQUEST)):
        portion: dict[Metric, dict[Series, T]] = {}
        for metric, series, value in some:
            portion.setdefault(metric, {})[series] = value
        yield portion


def _attributes(metric: Metric, series: Series) -> Mapping[str, str]:
    return {name: str(v) for name, v in zip(metric.attributes, series, strict=True) if v}
