"""The configurations' structure, with no Collector."""

import json
import re

import pytest
from ruamel.yaml import YAML

from autoscaler.errors import UserError
from autoscaler.observability.collectors import (
    Backend,
    CollectorSettings,
    agent_ports,
    central_collector_config,
    cluster_agent_config,
    collector_files,
    layout,
    node_agent_config,
)
from autoscaler.observability.collectors.allowed_signals import AGENT_METRICS
from autoscaler.telemetry.catalogue import METRICS, label_of
from tests.support.fleets import GPU, make_fleet
from tests.support.programs import ROOT

SETTINGS = CollectorSettings("otel.example.com")
HUB = {"url": "https://ci.example.com:8443"}
CLASHING = ("c74", "c262")


def fleet_of(*names):
    return make_fleet({name: {} for name in names})


def pipelines(config):
    return config["service"]["pipelines"]


def test_each_cluster_gets_two_agents_and_the_fleet_one_central_collector():
    fleet = fleet_of("a", "B.c")

    files = collector_files(fleet, SETTINGS)

    assert {path: YAML(typ="safe").load(text) for path, text in files.items()} == {
        "centre.yaml": central_collector_config(fleet, SETTINGS),
        "clusters/a/node-agent.yaml": node_agent_config(fleet, "a", SETTINGS),
        "clusters/a/cluster-agent.yaml": cluster_agent_config(fleet, "a", SETTINGS),
        "clusters/B.c/node-agent.yaml": node_agent_config(fleet, "B.c", SETTINGS),
        "clusters/B.c/cluster-agent.yaml": cluster_agent_config(fleet, "B.c", SETTINGS),
    }


@pytest.mark.parametrize("name", ["a.b", "a_b", "A-b", "autoscaler", "agent-logs"])
def test_an_agents_port_trusts_its_cluster_and_ends_by_naming_it(name):
    fleet = fleet_of("a.b", "a_b", "A-b", "autoscaler", "agent-logs")
    central = central_collector_config(fleet, SETTINGS)
    url = node_agent_config(fleet, name, SETTINGS)["exporters"]["otlp_http/centre"]["endpoint"]

    [(receiver, listener)] = [
        (receiver, each["protocols"]["http"])
        for receiver, each in central["receivers"].items()
        if each["protocols"]["http"]["endpoint"].endswith(url[url.rindex(":") :])
    ]

    assert listener["tls"]["client_ca_file"] == f"/etc/otelcol/trust/cluster-{name}.crt"
    fed = {key: each for key, each in pipelines(central).items() if receiver in each["receivers"]}
    assert sorted(key.partition("/")[0] for key in fed) == ["logs", "metrics"]
    for key, pipeline in fed.items():
        *_, admission, identity = pipeline["processors"]
        assert admission == f"transform/agent-{key.partition('/')[0]}"
        assert f'["k8s.cluster.name"], "{name}")' in str(central["processors"][identity])


def test_both_of_the_autoscalers_protocols_need_its_certificate():
    protocols = central_collector_config(fleet_of("a"), SETTINGS)["receivers"]["otlp/autoscaler"][
        "protocols"
    ]

    trusted = {name: each["tls"]["client_ca_file"] for name, each in protocols.items()}

    assert trusted == dict.fromkeys(["grpc", "http"], "/etc/otelcol/trust/autoscaler.crt")


def test_a_port_depends_on_nothing_but_the_name():
    """Agents in the field have the number, so a release must not change it either."""
    assert agent_ports(fleet_of("aws-east"), SETTINGS) == {"aws-east": 29337}
    assert agent_ports(fleet_of("z", "aws-east", "a"), SETTINGS)["aws-east"] == 29337


def test_names_that_lead_to_one_port_get_one_each():
    fleet = fleet_of(*CLASHING)

    first, second = agent_ports(fleet, SETTINGS).values()
    assert second == first + 1
    with pytest.raises(UserError, match="have the same telemetry_port"):
        agent_ports(fleet, CollectorSettings("otel", ports=dict.fromkeys(CLASHING, 30001)))

    ports = agent_ports(fleet, CollectorSettings("otel", ports={CLASHING[1]: 30001}))
    assert ports == agent_ports(fleet_of(CLASHING[0]), SETTINGS) | {CLASHING[1]: 30001}


@pytest.mark.parametrize(
    ("sections", "complaint"),
    [
        ({"hub": HUB, "clusters": {"a": {"telemetry_port": 4317}}}, "Use 20000 to 65535"),
        ({"hub": HUB, "clusters": {"a": {"telemetry_port": 0}}}, "telemetry_port is 0"),
    ],
)
def test_bad_settings_are_explained(sections, complaint):
    fleet = make_fleet(**sections)

    with pytest.raises(UserError, match=complaint):
        collector_files(fleet, CollectorSettings.of(fleet))


def test_settings_come_from_the_fleet_file():
    monitoring = {"collector_host": "otel", "backends": "otlp"}
    fleet = make_fleet({"a": {"telemetry_port": 30001}, "b": {}}, hub=HUB, monitoring=monitoring)

    assert CollectorSettings.of(fleet) == CollectorSettings("otel", {Backend.OTLP}, {"a": 30001})
    assert CollectorSettings.of(make_fleet(hub=HUB)) == CollectorSettings("ci.example.com")


def test_the_central_collectors_host_cannot_read_the_environment():
    agent = node_agent_config(fleet_of("a"), "a", CollectorSettings("${HOME}"))

    assert agent["exporters"]["otlp_http/centre"]["endpoint"].startswith("https://$${HOME}:")


def test_an_ipv6_central_collector_is_bracketed():
    assert CollectorSettings("2001:db8::1").central_url(20001) == "https://[2001:db8::1]:20001"


@pytest.mark.parametrize(
    ("backends", "metrics", "logs", "traces"),
    [
        ("prometheus loki tempo", "prometheus_remote_write", "otlp_http/loki", "otlp_http/tempo"),
        ("otlp", "otlp_http/otlp", "otlp_http/otlp", "otlp_http/otlp"),
        ("prometheus", "prometheus_remote_write", None, None),
    ],
)
def test_a_signal_goes_to_its_backend_or_is_not_collected(backends, metrics, logs, traces):
    fleet = fleet_of("a")
    settings = CollectorSettings("otel", frozenset(map(Backend, backends.split())))

    routes = {
        (key.partition("/")[0], *each["exporters"])
        for key, each in pipelines(central_collector_config(fleet, settings)).items()
    }

    wanted = {"metrics": metrics, "logs": logs, "traces": traces}
    assert routes == {(signal, exporter) for signal, exporter in wanted.items() if exporter}
    for agent in (node_agent_config, cluster_agent_config):
        assert ("logs" in pipelines(agent(fleet, "a", settings))) == bool(logs)


def test_logs_are_read_on_each_node_and_events_once_from_our_namespaces_only():
    pools = {"cpu": {}, "docker": {"container_mode": "dind"}}
    fleet = make_fleet({"a": {"namespace": "ci"}}, pools)
    node = node_agent_config(fleet, "a", SETTINGS)["receivers"]
    cluster = cluster_agent_config(fleet, "a", SETTINGS)["receivers"]

    first, second = fleet.namespaces("a")
    assert node["file_log"]["include"] == [f"/var/log/pods/{n}_*/*/*.log" for n in (first, second)]
    assert cluster["k8s_events"]["namespaces"] == ["arc-systems", first, second]
    assert set(node) & set(cluster) == {"prometheus"}


def test_gpus_are_scraped_only_where_a_pool_has_them():
    pools = {"cpu": {}, "gpu": {"resources": {"cpu": 8, GPU: 1}}}
    fleet = make_fleet({"with": {}, "without": {"pools": {"cpu": {}}}}, pools)

    def jobs(cluster):
        scraper = cluster_agent_config(fleet, cluster, SETTINGS)["receivers"]["prometheus"]
        return [job["job_name"] for job in scraper["config"]["scrape_configs"]]

    assert (jobs("with"), jobs("without")) == (["arc", "dcgm"], ["arc"])


def test_a_region_cannot_end_its_quotes_or_read_the_environment():
    region = 'x") ${env:OTLP_HEADERS} \\'
    central = central_collector_config(make_fleet({"a": {"region": region}}), SETTINGS)

    statement = central["processors"]["transform/cluster-a"]["log_statements"][0]["statements"][-1]

    assert "$" not in statement
    literal = statement.removeprefix('set(resource.attributes["cloud.region"], ')[:-1]
    assert json.loads(literal) == region


def test_no_agents_metric_can_pass_for_the_autoscalers_or_name_a_pod():
    ours = {metric.prometheus_name.partition("_")[0] for metric in METRICS}
    for metric in AGENT_METRICS:
        assert label_of(metric.name).partition("_")[0] not in ours
        assert not {"k8s_pod_name", "pod", "cluster", "job"} & set(map(label_of, metric.attributes))


def test_the_manual_names_every_metric_variable_and_folder():
    manual = (ROOT / "docs/reference/collectors.md").read_text()
    everything = CollectorSettings("otel", frozenset(Backend))
    fleet = make_fleet(pools={"gpu": {"resources": {"cpu": 8, GPU: 1}}})
    variables = re.findall(r"\$\{env:(\w+)", "".join(collector_files(fleet, everything).values()))
    names = [label_of(metric.name) for metric in AGENT_METRICS]
    places = [layout.IMAGE, layout.TLS_DIR, layout.TRUST_DIR, layout.STATE_DIR, layout.POD_LOGS_DIR]

    assert [word for word in (*variables, *names, *places) if word not in manual] == []
