"""Sets up telemetry export from the environment, for as long as the service runs."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from autoscaler.telemetry import Telemetry, catalogue, settings
from autoscaler.telemetry.logs import also_logging_to
from autoscaler.telemetry.meter import MetricRecorder

log = logging.getLogger(__name__)

_COMPONENTS = ("service", "github", "clusters", "store")
_NO_EXCEPTION = "_OTHER"


@asynccontextmanager
async def telemetry_from_environment() -> AsyncIterator[Telemetry]:
    telemetry = Telemetry()
    for signal in settings.SIGNALS:
        telemetry.meter.add(catalogue.EXPORT_FAILURES, 0, signal)
    async with AsyncExitStack() as stack:
        stack.enter_context(also_logging_to(_ErrorCounter(telemetry.meter)))
        if protocols := settings.protocols(os.environ):
            settings.conceal_headers(os.environ)
            try:  # the SDK reads some of its variables as it is imported
                from autoscaler.telemetry.otlp.pipelines import sending

                await stack.enter_async_context(sending(protocols, telemetry))
            except Exception as error:
                log.error("no telemetry is sent: %s. Check the OTEL_* variables", error)
        yield telemetry


class _ErrorCounter(logging.Handler):
    def __init__(self, meter: MetricRecorder) -> None:
        super().__init__(logging.ERROR)
        self._meter = meter
        for component in _COMPONENTS:  # a counter that starts at 1 shows no increase
            meter.add(catalogue.ERRORS, 0, component, _NO_EXCEPTION)

    def emit(self, record: logging.LogRecord) -> None:
        component = record.name.removeprefix("autoscaler.").partition(".")[0]
        kind = record.exc_info[0] if record.exc_info else None
        self._meter.add(catalogue.ERRORS, 1, component, kind.__name__ if kind else _NO_EXCEPTION)
