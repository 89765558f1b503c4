"""The `OTEL_*` variables choose which signals are exported."""

from urllib.parse import unquote

import pytest

from autoscaler.telemetry.logs import redact
from autoscaler.telemetry.settings import GRPC, HTTP, conceal_headers, metrics_interval, protocols

URL = "http://127.0.0.1:1"
ALL = dict.fromkeys(("metrics", "logs", "traces"), HTTP)


@pytest.mark.parametrize(
    ("variables", "sent", "complaint"),
    [
        ({}, {}, None),
        ({"EXPORTER_OTLP_ENDPOINT": " "}, {}, None),
        ({"EXPORTER_OTLP_ENDPOINT": URL}, ALL, None),
        ({"EXPORTER_OTLP_ENDPOINT": URL, "SDK_DISABLED": "TRUE"}, {}, None),
        ({"EXPORTER_OTLP_TRACES_ENDPOINT": URL}, {"traces": HTTP}, None),
        ({"LOGS_EXPORTER": "otlp"}, {"logs": HTTP}, None),
        (
            {"EXPORTER_OTLP_ENDPOINT": URL, "METRICS_EXPORTER": "none", "LOGS_EXPORTER": "None"},
            {"traces": HTTP},
            None,
        ),
        (
            {"EXPORTER_OTLP_ENDPOINT": URL, "EXPORTER_OTLP_LOGS_PROTOCOL": "grpc"},
            ALL | {"logs": GRPC},
            None,
        ),
        ({"EXPORTER_OTLP_ENDPOINT": URL, "EXPORTER_OTLP_PROTOCOL": "http/json"}, ALL, "http/json"),
        ({"EXPORTER_OTLP_ENDPOINT": "127.0.0.1:1"}, {}, "ENDPOINT must begin with http://"),
        ({"TRACES_EXPORTER": "zipkin"}, {}, "OTEL_TRACES_EXPORTER names zipkin"),
    ],
)
def test_what_is_sent(variables, sent, complaint, caplog):
    assert protocols({f"OTEL_{name}": value for name, value in variables.items()}) == sent
    assert complaint in caplog.text if complaint else not caplog.text


@pytest.mark.parametrize("text", ["30s", "0", "-5", "nan", "inf"])
def test_a_bad_interval_is_named_and_passed_over(text, caplog):
    assert metrics_interval({"OTEL_METRIC_EXPORT_INTERVAL": text}, default=60) == 60
    assert "OTEL_METRIC_EXPORT_INTERVAL" in caplog.text


@pytest.mark.parametrize(
    "header", ["Authorization: Basic a2V5LTE=", "authorization=Basic%20a2V5LTI=", "x-key: a2V5LTM0"]
)
def test_a_key_is_concealed_however_its_header_is_written(header):
    conceal_headers({"OTEL_EXPORTER_OTLP_HEADERS": f"a=b,{header}"})

    assert "a2V5" not in redact(f"cannot read {header}, or {unquote(header)}")
