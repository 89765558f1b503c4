"""The service's own metrics, logs and traces, and their export to Prometheus and OTLP."""

from collections.abc import Callable
from dataclasses import dataclass, field

from autoscaler.telemetry.meter import MetricRecorder, Readings
from autoscaler.telemetry.spans import Trace


@dataclass
class Telemetry:
    """The service's metric recorder and its exporters. Neither exporter blocks or raises."""

    meter: MetricRecorder = field(default_factory=MetricRecorder)
    send_metrics: Callable[[Readings], None] | None = None
    metrics_interval: float = 60
    send_trace: Callable[[Trace], None] | None = None
