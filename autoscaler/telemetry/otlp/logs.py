"""Exports the service's log records as OTLP logs.

One that is logged with `extra={"job_id": ...}` is linked to that job's trace, and
`extra={"attributes": ...}` are sent with it.
"""

import logging
import traceback

from opentelemetry.context import Context
from opentelemetry.logs import SeverityNumber
from opentelemetry.sdk.logs import LoggerProvider, LogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.trace import NonRecordingSpan, SpanContext, TraceFlags, set_span_in_context

from autoscaler.telemetry.otlp.text import fit, fit_attributes
from autoscaler.telemetry.spans import ids_of

_SEVERITIES = {
    logging.DEBUG: SeverityNumber.DEBUG,
    logging.INFO: SeverityNumber.INFO,
    logging.WARNING: SeverityNumber.WARN,
    logging.ERROR: SeverityNumber.ERROR,
    logging.CRITICAL: SeverityNumber.FATAL,
}


class LogSender(logging.Handler):
    """A logging handler that sends records over OTLP, with secrets redacted."""

    def __init__(self, processor: LogRecordProcessor, resource: Resource) -> None:
        super().__init__(min(logging.INFO, logging.getLogger("autoscaler").getEffectiveLevel()))
        self._provider = LoggerProvider(resource, shutdown_on_exit=False)
        self._provider.add_log_record_processor(processor)
        self.shutdown = self._provider.shutdown

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._send(record)
        except Exception:
            self.handleError(record)

    def _send(self, record: logging.LogRecord) -> None:
        attributes, context = fit_attributes(getattr(record, "attributes", {})), Context()
        if job_id := getattr(record, "job_id", None):
            attributes["cicd.pipeline.task.run.id"] = str(job_id)
            root = SpanContext(*ids_of(job_id), False, TraceFlags(TraceFlags.SAMPLED))
            context = set_span_in_context(NonRecordingSpan(root), context)
        if record.exc_info and (error := record.exc_info[1]):
            attributes["exception.type"] = type(error).__name__
            attributes["exception.stacktrace"] = fit("".join(traceback.format_exception(error)))
        severity = _SEVERITIES.get(record.levelno, SeverityNumber.INFO)
        self._provider.get_logger(record.name).emit(
            timestamp=int(record.created * 1e9),
            context=context,
            severity_number=severity,
            severity_text=severity.name,
            body=fit(record.getMessage()),
            attributes=attributes,
        )
