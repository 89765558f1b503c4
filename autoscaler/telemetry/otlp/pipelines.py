"""Starts an OTLP sender for each signal, and stops them all within a deadline."""

import asyncio
import logging
import math
import os
import socket
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import partial
from typing import Any

from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from autoscaler import __version__
from autoscaler.telemetry import Telemetry, catalogue, settings
from autoscaler.telemetry.logs import also_logging_to
from autoscaler.telemetry.otlp.exporters import Exporter
from autoscaler.telemetry.otlp.logs import LogSender
from autoscaler.telemetry.otlp.metrics import MetricSender
from autoscaler.telemetry.otlp.traces import TraceSender

log = logging.getLogger(__name__)

QUEUE_LENGTH = 8192  # the SDK's 2,048 is some 100 jobs' spans, and more than that end at once

_FLUSH_SECONDS = 3
_QUIET_SECONDS = 300

Stop = Callable[[], object]


@asynccontextmanager
async def sending(protocols: Mapping[str, str], telemetry: Telemetry) -> AsyncIterator[None]:
    stops: list[Stop] = []
    with _sdk_logs_rate_limited():
        try:
            with ExitStack() as stack:
                resource = _resource()
                for signal, protocol in protocols.items():
                    try:
                        stops.append(_start(signal, protocol, resource, telemetry, stack))
                    except Exception as error:
                        log.error("%s are not sent: %s. Check the OTEL_* variables", signal, error)
                    else:
                        log.info("sending %s over OTLP (%s)", signal, protocol)
                yield
        finally:
            await _flush(stops)


def _start(
    signal: str, protocol: str, resource: Resource, telemetry: Telemetry, stack: ExitStack
) -> Stop:
    note_failure = partial(telemetry.meter.add, catalogue.EXPORT_FAILURES, 1, signal)
    exporter: Any = Exporter(signal, protocol, note_failure)
    if signal == "metrics":
        metrics = MetricSender(exporter, resource)
        telemetry.send_metrics = metrics.send
        telemetry.metrics_interval = settings.metrics_interval(os.environ, default=60)
        return metrics.shutdown
    if signal == "logs":
        logs = LogSender(BatchLogRecordProcessor(exporter, **_queue("BLRP")), resource)
        stack.enter_context(also_logging_to(logs))
        return logs.shutdown
    traces = TraceSender(BatchSpanProcessor(exporter, **_queue("BSP")), resource)
    telemetry.send_trace = traces.send
    return traces.shutdown


def _queue(processor: str) -> dict[str, Any]:
    own = os.environ.get(f"OTEL_{processor}_MAX_QUEUE_SIZE")
    return {} if own else {"max_queue_size": QUEUE_LENGTH}


def _resource() -> Resource:
    defaults = {
        "service.name": "autoscaler",
        "service.version": __version__,
        "service.instance.id": f"{socket.gethostname()}-{os.getpid()}",
    }
    return Resource.create(defaults).merge(OTELResourceDetector().detect())


async def _flush(stops: Sequence[Stop]) -> None:
    """Stops the senders in daemon threads, which can be abandoned, unlike an executor's."""
    threads = [threading.Thread(target=stop, daemon=True) for stop in stops]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + _FLUSH_SECONDS
    while any(thread.is_alive() for thread in threads) and time.monotonic() < deadline:
        await asyncio.sleep(0.02)


class _RateLimitedHandler(logging.Handler):
    """Rate-limits the SDK's logs, which report every retry and drop while a collector is down."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._logged_at: dict[tuple[str, int], float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        place, now = (record.pathname, record.lineno), time.monotonic()
        if now - self._logged_at.get(place, -math.inf) >= _QUIET_SECONDS:
            self._logged_at[place] = now
            logging.getLogger().log(record.levelno, "OpenTelemetry: %s", record.getMessage())


@contextmanager
def _sdk_logs_rate_limited() -> Iterator[None]:
    library, handler = logging.getLogger("opentelemetry"), _RateLimitedHandler()
    library.addHandler(handler)
    library.propagate = False
    try:
        yield
    finally:
        library.propagate = True
        library.removeHandler(handler)
