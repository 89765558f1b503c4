"""The components that are rendered for the hub cluster."""

import json
import re

import pytest
from ruamel.yaml import YAML

from autoscaler.errors import UserError
from autoscaler.gitops.hub import hub_notes, hub_parts
from autoscaler.gitops.hub.own_chart import CHART_FOLDER
from autoscaler.manifests.policy import workload_violations
from tests.support.control_plane import fresh_namespace
from tests.support.fleets import make_fleet
from tests.support.helm import one, template
from tests.support.programs import ROOT

STACK = ["prometheus", "loki", "tempo", "grafana"]
DIGEST = f"sha256:{'a' * 64}"


def fleet_with(clusters=None, *, url="https://ci.example.com", store=None, monitoring=None, **hub):
    return make_fleet(
        clusters,
        hub={"url": url} if url else None,
        monitoring=monitoring,
        gitops={"hub": hub, "secret_store": store},
    )


def parts_of(fleet, text="version: 1"):
    return {part.name: part for part in hub_parts(fleet, {"fleet.yaml": text})}


def collector_variables(parts):
    pod = one(parts["collector"].manifests, "Deployment", "collector")["spec"]["template"]["spec"]
    return {v["name"]: v.get("value") or v["valueFrom"] for v in pod["containers"][0]["env"]}


def test_an_api_server_takes_the_hub_and_finds_its_pods_restricted(plane, tmp_path):
    namespace = fresh_namespace()
    fleet = fleet_with(
        {"a": {}, "B_b.2": {}}, namespace=namespace, monitoring_namespace=fresh_namespace()
    )
    parts = sorted(parts_of(fleet).values(), key=lambda part: part.wave)
    manifests = [each for part in parts for each in part.manifests]
    (chart,) = (part.chart for part in parts if part.chart)
    for path, text in chart.files.items():
        (tmp_path / "copy" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "copy" / path).write_text(text)
    manifests += template(tmp_path, tmp_path / "copy", chart.values, namespace)

    assert workload_violations(manifests) == []
    assert "Warning" not in plane.apply(manifests)  # a level that is enforced is warned of too

    labels = plane.call("GET", f"/api/v1/namespaces/{namespace}")["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "restricted"


def test_a_complete_fleet_has_no_notes():
    host = {"collector_host": "otel.example.com"}

    assert hub_notes(fleet_with(image="r.example/a:1", install=STACK, monitoring=host)) == []


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({}, "placeholder registry.invalid"),
        ({}, "has LOKI_URL, PROMETHEUS_URL, TEMPO_URL"),
        ({}, "set monitoring.collector_host"),
        ({"url": None}, "only observes"),
        ({"url": None}, "collector has no address"),
        ({"url": "http://192.0.2.1:8080"}, "has no Ingress"),
        ({"install": "grafana"}, "no source of metrics"),
        ({"install": "loki", "monitoring": {"backends": "otlp"}}, "sent nothing"),
        ({"values": {"tempo": {"replicas": 2}}}, "has no effect"),
    ],
)
def test_what_is_missing_is_noted_and_still_renders(settings, said):
    fleet = fleet_with(**settings)

    assert said in "\n".join(hub_notes(fleet))
    assert "autoscaler" in parts_of(fleet)


def test_each_part_can_be_skipped():
    every = ["autoscaler", "collector", "dashboards", "alerts"]

    for name in every:
        assert set(every) - parts_of(fleet_with(skip=name)).keys() == {name}
    assert (parts_of(fleet_with(skip=every)), hub_notes(fleet_with(skip=every))) == ({}, [])


@pytest.mark.parametrize(
    ("given", "run"),
    [
        ("r.example:5000/ci/a", r"r.example:5000/ci/a:\d[\d.]+"),
        ("a:1.10", "a:1.10"),
        (f"r.example/a@{DIGEST}", f"r.example/a@{DIGEST}"),
    ],
)
def test_the_image_and_overrides_reach_the_pod(tmp_path, given, run):
    values = {"replicas": 3, "resources": {"limits": None}, "ingress": {"className": "mine"}}
    chart = parts_of(fleet_with(image=given, values={"autoscaler": values}))["autoscaler"].chart

    manifests = template(tmp_path, CHART_FOLDER, chart.values)

    spec = one(manifests, "Deployment", "autoscaler")["spec"]
    (container,) = spec["template"]["spec"]["containers"]
    assert re.fullmatch(run, container["image"])
    assert (spec["replicas"], list(container["resources"])) == (3, ["requests"])
    ingress = one(manifests, "Ingress", "autoscaler")["spec"]
    assert (ingress["ingressClassName"], ingress["tls"][0]["hosts"]) == ("mine", ["ci.example.com"])


def test_every_secret_that_is_needed_is_fetched_and_documented():
    parts = parts_of(fleet_with(store="vault", install=["prometheus", "grafana"]))

    manifests = [each for part in parts.values() for each in part.manifests]
    fetched = {m["spec"]["target"]["name"] for m in manifests if m["kind"] == "ExternalSecret"}
    used = json.dumps([manifests, [dict(p.chart.values) for p in parts.values() if p.chart]])
    named = set(re.findall(r'"(?:\w*[sS]ecretName|existingSecret)": "([^"]+)"', used))
    assert fetched == named - {"autoscaler-tls"} | {"autoscaler", "collector-backends"}
    page = (ROOT / "docs/reference/hub.md").read_text()
    assert [name for name in fetched | named if f"| `{name}` |" not in page] == []


def test_the_collectors_pod_has_all_that_its_configuration_reads():
    parts = parts_of(fleet_with({"a": {}, "autoscaler": {"telemetry_port": 30001}}))

    manifests = parts["collector"].manifests
    text = one(manifests, "ConfigMap", "collector")["data"]["config.yaml"]
    assert set(re.findall(r"\$\{env:(\w+)", text)) == collector_variables(parts).keys()
    pod = one(manifests, "Deployment", "collector")["spec"]["template"]["spec"]
    (trust,) = (volume["secret"] for volume in pod["volumes"] if volume["name"] == "trust")
    assert {i["path"] for i in trust["items"]} == set(re.findall(r"/otelcol/trust/(\S+)", text))
    receivers = YAML(typ="safe").load(text)["receivers"]
    del receivers["otlp/autoscaler"]
    listening = [int(r["protocols"]["http"]["endpoint"].split(":")[-1]) for r in receivers.values()]
    exposed = one(manifests, "Service", "collector-agents")["spec"]["ports"]
    assert [port["port"] for port in exposed] == sorted(listening)


def test_a_changed_cluster_restarts_the_collector_but_not_the_autoscaler():
    before, after = (parts_of(fleet_with(c)) for c in ({"a": {}}, {"a": {"region": "x"}}))

    assert before["autoscaler"] == after["autoscaler"]
    old, new = (one(p["collector"].manifests, "Deployment", "collector") for p in (before, after))
    assert old["spec"]["template"] != new["spec"]["template"]


def test_a_backend_is_installed_or_named_or_in_the_secret():
    outside = {"loki": "https://logs.example/otlp"}
    parts = parts_of(fleet_with(install=["prometheus", "grafana"], backend_urls=outside))

    variables, grafana = collector_variables(parts), parts["grafana"].chart.values
    prometheus = "http://prometheus.autoscaler-monitoring.svc:9090"
    assert variables["PROMETHEUS_URL"] == f"{prometheus}/api/v1/write"
    assert variables["LOKI_URL"] == outside["loki"]
    assert variables["TEMPO_URL"]["secretKeyRef"]["name"] == "collector-backends"
    assert grafana["env"] == {"PROMETHEUS_URL": prometheus}
    sources = grafana["datasources"]["autoscaler.yaml"]["datasources"]
    assert [source["type"] for source in sources] == ["prometheus"]


def test_the_collectors_objects_can_be_changed():
    container = {"name": "collector", "image": "mirror.example/otel:1"}
    values = {
        "collector_service": {"metadata": {"annotations": {"internal": True}}},
        "collector_deployment": {"spec": {"template": {"spec": {"containers": [container]}}}},
    }

    manifests = parts_of(fleet_with(values=values))["collector"].manifests

    metadata = one(manifests, "Service", "collector-agents")["metadata"]
    assert metadata["annotations"] == {"internal": "true"}
    (merged,) = one(manifests, "Deployment", "collector")["spec"]["template"]["spec"]["containers"]
    assert merged["image"] == container["image"]
    assert "readinessProbe" in merged


def test_the_same_rules_go_to_whichever_prometheus_there_is():
    (as_file,) = parts_of(fleet_with())["alerts"].manifests
    operated = fleet_with(alert_rules="prometheus-rule", alert_rule_labels={"release": "mine"})
    (as_object,) = parts_of(operated)["alerts"].manifests
    installed = parts_of(fleet_with(install="prometheus"))

    assert YAML(typ="safe").load(as_file["data"]["autoscaler.yaml"]) == as_object["spec"]
    assert as_object["metadata"]["labels"]["release"] == "mine"
    values = installed["prometheus"].chart.values
    assert values["serverFiles"]["alerting_rules.yml"] == as_object["spec"]
    assert "alerts" not in installed


@pytest.mark.parametrize(
    ("hub", "said"),
    [
        ({"image": "a@sha256:short"}, "not an image"),
        ({"skip": "dashboard"}, "dashboards"),
        ({"install": "loki", "backend_urls": {"loki": "http://l"}}, "both installed and"),
        ({"install": "loki", "monitoring_namespace": "autoscaler"}, "another monitoring_namespace"),
        ({"backend_urls": {"otlp": "https://me:hunter2@v.example"}}, "may hold credentials"),
        ({"backend_urls": {"loki": "loki:3100"}}, "not a plain http"),
        ({"values": {"loki": ["a"]}}, "expected a mapping"),
        ({"values": {"autoscaler": {"replica": 3}}}, "Did you mean 'replicas'"),
        ({"values": {"autoscaler": {"secret": None}}}, "secret is null. Write a mapping"),
        ({"values": {"autoscaler": {"podLabels": {"a": True}}}}, "podLabels.a is true. Write text"),
        ({"values": {"autoscaler": {"secret": {"github": "pat"}}}}, "Choose from app, token"),
        ({"values": {"autoscaler": {"secret": {"extraKeys": ["a b"]}}}}, r"extraKeys\[0\]"),
        ({"values": {"autoscaler": {"replicas": -1}}}, "Write 0 or more"),
        ({"values": {"autoscaler": {"service": {"port": 99999}}}}, "Write 65535 or less"),
        ({"values": {"autoscaler": {"image": {"repository": ""}}}}, "set gitops.hub.image"),
        ({"values": {"autoscaler": {"fleet": {"text": "a"}}}}, "render delivers the fleet"),
        ({"values": {"autoscaler": {"fleet": {"existingConfigMap": ""}}}}, "there is no fleet"),
        ({"values": {"autoscaler": {"secret": {"extraKeys": ["REDIS_URL"]}}}}, "Valkey is on"),
        ({"values": {"autoscaler": {"secret": {"extraKeys": ["A_FILE"]}}}}, "Leave out"),
        ({"values": {"autoscaler": {"extraEnv": [{"name": "AUTOSCALER_A"}]}}}, "in the Secret"),
        ({"values": {"autoscaler": {"extraEnv": [{"value": 1}]}}}, "value is 1. Write text"),
        ({"values": {"autoscaler": {"ingress": {"host": ""}}}}, "ingress.host is empty"),
        ({"values": {"autoscaler": {"valkey": {"maxmemory": "4gb"}}}}, "killed when full"),
    ],
)
def test_mistakes_are_explained(hub, said):
    with pytest.raises(UserError, match=said) as caught:
        parts_of(fleet_with(**hub))

    assert "hunter2" not in str(caught.value)


def test_a_fleet_that_no_config_map_holds_is_refused():
    with pytest.raises(UserError, match=r"over 1 MiB\. Shorten"):
        parts_of(fleet_with(), "# " + "é" * 2**19)


@pytest.mark.parametrize("number", [1, 2])
def test_the_pages_examples_render(number):
    text = (ROOT / "docs/reference/hub.md").read_text().split("```yaml\n")[number].split("```")[0]
    sections = {"hub": {"url": "https://ci.example.com"}} | YAML(typ="safe").load(text)

    variables = collector_variables(parts_of(make_fleet(**sections)))

    assert variables["LOKI_URL"].endswith(":3100/otlp")
