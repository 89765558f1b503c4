"""Wraps the SDK's OTLP exporters, which read their settings from the environment."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from autoscaler.telemetry.settings import GRPC

_CLASSES = {
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
    "logs": ("log_exporter", "OTLPLogExporter"),
    "traces": ("trace_exporter", "OTLPSpanExporter"),
}


class Exporter:
    """An OTLP exporter for any signal that reports each lost batch, which the SDK only logs."""

    def __init__(self, signal: str, protocol: str, note_failure: Callable[[], None]) -> None:
        module, name = _CLASSES[signal]
        package = f"opentelemetry.exporter.otlp.proto.{'grpc' if protocol == GRPC else 'http'}"
        self._exporter = getattr(import_module(f"{package}.{module}"), name)()
        self._note_failure = note_failure

    def export(self, batch: Any) -> Any:
        result = None
        try:
            result = self._exporter.export(batch)
            return result
        finally:
            if result is None or result.name != "SUCCESS":
                self._note_failure()

    def shutdown(self) -> None:
        self._exporter.shutdown()
