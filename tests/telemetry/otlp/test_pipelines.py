"""Metrics, logs and traces are exported over OTLP."""

import asyncio
import gc
import logging
import os
import subprocess
import sys
import time

from opentelemetry.sdk.logs import ReadableLogRecord
from opentelemetry.sdk.trace import ReadableSpan

from autoscaler.sandbox.rig import free_port
from autoscaler.telemetry import catalogue
from autoscaler.telemetry.export import telemetry_from_environment
from autoscaler.telemetry.meter import Readings
from autoscaler.telemetry.spans import Span, Trace
from tests.support.otlp import attributes
from tests.support.programs import eventually

log = logging.getLogger("autoscaler.service.example")


async def test_secrets_and_broken_text_reach_no_collector(sink, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a-vendors%20secret")
    async with telemetry_from_environment() as telemetry:
        try:
            raise KeyError("ghs_" + "x" * 30)
        except KeyError:
            log.exception("refused a-vendors secret at \ud800")
        errors = telemetry.meter.read().numbers[catalogue.ERRORS]

    line = sink.logs[-1]
    assert sink.headers["x-key"] == "a-vendors secret"
    assert line.body.string_value == "refused [redacted] at ?"
    assert attributes(line)["exception.stacktrace"].endswith("KeyError: '[redacted]'\n")
    assert errors["service", "KeyError"] == 1


async def test_a_collector_that_hangs_holds_up_no_job(harness, sink):
    sink.answering.clear()
    async with harness() as h:
        await h.succeed(h.queue(20))
        await h.settle()
        assert not any(sink.requests.values())

        sink.answering.set()
        await eventually(lambda: sink.total("autoscaler.jobs.ended") == 20)


async def test_a_dead_collector_costs_bounded_memory_and_few_log_lines(sink, monkeypatch, caplog):
    for processor in "BSP", "BLRP":
        monkeypatch.setenv(f"OTEL_{processor}_MAX_QUEUE_SIZE", "100")
        monkeypatch.setenv(f"OTEL_{processor}_MAX_EXPORT_BATCH_SIZE", "50")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0.2")
    sink.answering.clear()

    def held(kind):
        return sum(issubclass(type(thing), kind) for thing in gc.get_objects())

    async with telemetry_from_environment() as telemetry:
        gc.collect()
        before = {kind: held(kind) for kind in (ReadableSpan, ReadableLogRecord)}
        for number in range(1, 3000):
            telemetry.send_trace(Trace(number, Span("job", time.time(), time.time())))
            telemetry.send_metrics(telemetry.meter.read())
            log.info("line")
            await asyncio.sleep(0)
        gc.collect()
        for kind, count in before.items():
            assert 0 < held(kind) - count <= 200, kind
        assert held(Readings) <= 2
        failures = telemetry.meter.read
        await eventually(lambda: all(failures().numbers[catalogue.EXPORT_FAILURES].values()))

    assert 0 < caplog.text.count("OpenTelemetry: ") < 10


async def test_a_bad_setting_costs_only_its_own_signal(sink, monkeypatch, caplog):
    monkeypatch.setenv("OTEL_BSP_MAX_QUEUE_SIZE", "-1")

    async with telemetry_from_environment() as telemetry:
        assert telemetry.send_trace is None
        assert telemetry.send_metrics

    assert "traces are not sent: max_queue_size must be a positive integer" in caplog.text


async def test_a_large_fleets_series_all_arrive_in_requests_of_a_modest_size(sink):
    async with telemetry_from_environment() as telemetry:
        for number in range(5000):
            telemetry.meter.set(catalogue.JOBS_QUEUED, 1, f"pool-{number}")
        telemetry.send_metrics(telemetry.meter.read())
        await eventually(lambda: len(sink.requests["metrics"]) == 3)

    assert sink.total("autoscaler.jobs.queued") == 5000


async def test_no_span_carries_a_secret(sink):
    leak = "deploy with ghs_" + "x" * 30
    async with telemetry_from_environment() as telemetry:
        telemetry.send_trace(Trace(1, Span(leak, 1, 2, {"detail": leak + "\ud800"}, leak)))

    [span] = sink.spans
    assert span.name == span.status.message == "deploy with [redacted]"
    assert attributes(span)["detail"] == "deploy with [redacted]?"


def test_a_variable_that_stops_the_sdks_import_stops_nothing_else():
    script = """if True:
        import asyncio
        from autoscaler.telemetry.export import telemetry_from_environment

        async def main():
            async with telemetry_from_environment() as telemetry:
                print("running", telemetry.send_trace)

        asyncio.run(main())
    """
    environment = os.environ | {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{free_port()}",
        "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "abc",
    }

    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )

    assert done.stdout == "running None\n"
    assert "Traceback" not in done.stderr
