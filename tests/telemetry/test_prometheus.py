"""Metrics are rendered in Prometheus' text format."""

from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from autoscaler.telemetry import catalogue
from autoscaler.telemetry.meter import MetricRecorder
from autoscaler.telemetry.prometheus import exposition


def samples(meter):
    [family] = text_string_to_metric_families("".join(exposition(meter.read())))
    return family.samples


@given(st.text(st.sampled_from('a"\\\n{},= #né'), min_size=1))
def test_any_value_stays_one_label(text):
    meter = MetricRecorder()
    meter.set(catalogue.ACCOUNT_INFO, 1, "x", text, "")

    assert [sample.labels for sample in samples(meter)] == [{"account": "x", "sponsor": text}]


def test_a_bucket_holds_all_up_to_and_including_its_bound():
    meter = MetricRecorder()
    for seconds in -3, 1, 1.5, 10**6:
        meter.observe(catalogue.WEBHOOK_LAG, seconds)

    found = {s.labels.get("le", s.name.rpartition("_")[2]): s.value for s in samples(meter)}
    assert found.items() >= {"1": 2, "2": 3, "3600": 3, "+Inf": 4, "count": 4}.items()
    assert found["sum"] == 10**6 + 2.5
