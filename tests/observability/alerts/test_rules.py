"""The rules agree with the catalogue of metrics, and the docs with the rules."""

import re

import promql_parser
from typer.main import get_command

from autoscaler.cli import app
from autoscaler.observability.alerts import alert_files, rule_groups
from autoscaler.scheduling.reasons import Reason, Wait
from autoscaler.telemetry.catalogue import METRICS, MetricKind, MetricScope
from tests.observability.alerts.promtool import ALERTS, RULES, rules_behind, run
from tests.support.fleets import make_fleet
from tests.support.programs import ROOT

SERIES = {
    metric.prometheus_name + suffix: metric
    for metric in METRICS
    for suffix in (("_bucket", "_count", "_sum") if metric.kind is MetricKind.HISTOGRAM else ("",))
}
RECORDED = {rule["record"]: rule for rule in RULES if "record" in rule}
RUNBOOKS = ROOT / "docs/runbooks.md"


def selectors(rule):
    found = []

    def visit(node):
        node = getattr(node, "vector_selector", node)
        if isinstance(node, promql_parser.VectorSelector):
            found.append(node)

    promql_parser.walk(promql_parser.parse(rule["expr"]), visit)
    return found


def labels_in(clauses, expr):
    return set(re.findall(r"\w+", " ".join(re.findall(rf"\b(?:{clauses}) \(([^)]*)\)", expr))))


def labels_of(name):
    """All that a series can have, going by the catalogue."""
    if name in SERIES:
        return {*SERIES[name].labels, *(["le"] if name.endswith("_bucket") else [])}
    rule = RECORDED[name]
    if name.endswith(":held"):
        return labels_in("by", rule["expr"])
    return {"pool", "cluster", "owner", *rule.get("labels", {})}


def test_promtool_accepts_the_file(tmp_path):
    (tmp_path / "rules.yaml").write_text(alert_files(make_fleet())["rules.yaml"])

    output = run("promtool", "check", "rules", "--lint-fatal", tmp_path / "rules.yaml")

    assert f"SUCCESS: {len(RULES)} rules found" in output


def test_rules_read_only_metrics_and_labels_that_exist():
    for rule in RULES:
        read = selectors(rule)
        assert {one.name for one in read} <= {*SERIES, *RECORDED}
        for one in read:
            assert {matcher.name for matcher in one.matchers.matchers} <= labels_of(one.name), rule
        at_hand = set().union(*(labels_of(one.name) for one in read))
        assert labels_in("by|on|group_left", rule["expr"]) <= at_hand, rule


def test_rules_match_only_values_that_exist():
    for one in (one for rule in RULES for one in selectors(rule)):
        metric = SERIES.get(one.name.removesuffix(":held"))
        for matcher in one.matchers.matchers if metric else ():
            known = {*re.findall(r"`(\w+)`", metric.description), *Reason, *Wait}
            assert set(matcher.value.split("|")) <= known, one.name


def test_the_leaders_metrics_are_read_only_as_held():
    for rule in RULES:
        raw = [one.name for one in selectors(rule) if one.name in SERIES]
        of_the_fleet = {f"{name}:held" for name in raw if SERIES[name].scope is MetricScope.FLEET}

        assert of_the_fleet <= {rule.get("record")}, rule


def test_nothing_is_recorded_that_no_alert_reads():
    assert rules_behind(ALERTS)[0] == RULES


def test_no_alert_can_flap():
    assert [n for n, rule in ALERTS.items() if not {"for", "keep_firing_for"} <= set(rule)] == []


def test_every_alert_links_to_its_runbook():
    sections = re.findall(r"^## (Autoscaler\w+)$", RUNBOOKS.read_text(), re.MULTILINE)
    groups = rule_groups("https://wiki.example/runbooks")
    links = [r["annotations"]["runbook_url"] for g in groups for r in g["rules"] if "alert" in r]

    assert links == [f"https://wiki.example/runbooks#{section.lower()}" for section in sections]


def test_the_table_of_alerts_is_current():
    page = (ROOT / "docs/operations/alerts.md").read_text()
    rows = re.findall(
        r"^\| \[(\w+)\]\(\.\./runbooks.md#(\w+)\) \| (\w+) \| (\w+) \|", page, re.MULTILINE
    )

    assert rows == [
        (name.removeprefix("Autoscaler"), name.lower(), rule["labels"]["severity"], rule["for"])
        for name, rule in ALERTS.items()
    ]


def test_the_runbooks_commands_and_options_exist():
    lines = re.findall(r"`autoscaler ([^`]+)`", RUNBOOKS.read_text())
    program = get_command(app)

    assert lines
    for words in map(str.split, lines):
        command = program
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options
