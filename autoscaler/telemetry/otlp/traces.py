"""Exports finished job traces as OTLP spans."""

from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import SpanKind, StatusCode, set_span_in_context

from autoscaler import __version__
from autoscaler.telemetry.otlp.text import fit, fit_attributes
from autoscaler.telemetry.spans import Ids, Span, Trace, ids_of


class _JobIds(RandomIdGenerator):
    """Gives a trace's root span the ids that the job's logs already carry."""

    root: Ids | None = None

    def generate_trace_id(self) -> int:
        return self.root.trace if self.root else super().generate_trace_id()

    def generate_span_id(self) -> int:
        return self.root.root_span if self.root else super().generate_span_id()


class TraceSender:
    """Sends each finished trace over OTLP, as a tree of spans."""

    def __init__(self, processor: SpanProcessor, resource: Resource) -> None:
        self._ids = _JobIds()
        provider = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
        provider.add_span_processor(processor)
        self._tracer = provider.get_tracer("autoscaler", __version__)
        self.shutdown = provider.shutdown

    def send(self, trace: Trace) -> None:
        self._ids.root = ids_of(trace.job_id)
        self._send(trace.root, Context(), SpanKind.SERVER)

    def _send(self, span: Span, parent: Context, kind: SpanKind = SpanKind.INTERNAL) -> None:
        name, attributes = fit(span.name), fit_attributes(span.attributes)
        begun = self._tracer.start_span(
            name, parent, kind, attributes, start_time=int(span.start * 1e9)
        )
        self._ids.root = None
        if span.error:
            begun.set_status(StatusCode.ERROR, fit(span.error))
        for child in span.children:
            self._send(child, set_span_in_context(begun, parent))
        begun.end(int(max(span.end, span.start) * 1e9))
