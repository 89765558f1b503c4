"""Alertmanager's routes and receivers."""

import json
import re

import pytest

from autoscaler.observability.alerts import alert_files, receivers, routing
from tests.observability.alerts.promtool import ALERTS, run
from tests.support.fleets import make_fleet

OWNERS = ["lab", "lab", "no", "1.0", "fleet"]
FLEET = make_fleet({"unowned": {}} | {f"c{n}": {"owner": name} for n, name in enumerate(OWNERS)})


def written(folder, text):
    (folder / "alertmanager.yaml").write_text(text)
    return folder / "alertmanager.yaml"


@pytest.mark.parametrize(("fleet", "count"), [(FLEET, 10), (make_fleet(), 2)])
def test_amtool_accepts_the_file(fleet, count, tmp_path):
    file = written(tmp_path, alert_files(fleet)["alertmanager.yaml"])

    assert f" {count} receivers" in run("amtool", "check-config", file)


@pytest.mark.parametrize(
    ("labels", "told"),
    [
        ("severity=page", "fleet-page"),
        ("severity=ticket", "fleet-ticket"),
        ("severity=page owner=lab", "owner-lab-page,fleet-page"),
        ("severity=ticket owner=lab", "owner-lab-ticket"),
        ("severity=ticket owner=no", "owner-no-ticket"),
        ("severity=ticket owner=fleet", "owner-fleet-ticket"),
        ("severity=ticket owner=1.0", "owner-1.0-ticket"),
        ("severity=ticket owner=1x0", "fleet-ticket"),
        ("severity=page owner=newcomer", "fleet-page"),
        ("severity=other", "fleet-ticket"),
    ],
)
def test_who_is_told(labels, told, tmp_path):
    file = written(tmp_path, alert_files(FLEET)["alertmanager.yaml"])

    output = run("amtool", "config", "routes", "test", f"--config.file={file}", *labels.split())

    assert output.strip() == told


def test_routing_joins_with_receivers_of_ones_own(tmp_path):
    own = "receivers:\n- name: fleet-page\n- name: fleet-ticket\n"
    file = written(tmp_path, alert_files(make_fleet())["routing.yaml"] + own)

    assert " 2 receivers" in run("amtool", "check-config", file)


def test_inhibitions_name_only_alerts_that_exist():
    names = {
        f"Autoscaler{name}"
        for rule in routing(FLEET)["inhibit_rules"]
        for matcher in (rule["source_matchers"][0], rule["target_matchers"][0])
        for name in re.findall(r"\w+", matcher.partition("Autoscaler")[2])
    }

    assert names
    assert names <= set(ALERTS)


def test_a_message_has_each_summary_and_the_runbook(tmp_path):
    alerts = [{"status": "firing", "annotations": {"summary": text}} for text in ("One.", "Two.")]
    group = {"alerts": alerts, "commonAnnotations": {"runbook_url": "runbooks.md#x"}}
    (tmp_path / "group.json").write_text(json.dumps(group))
    text = receivers(FLEET)[1]["slack_configs"][0]["text"]
    flags = {"glob": tmp_path / "*.tmpl", "data": tmp_path / "group.json", "text": text}

    output = run("amtool", "template", "render", *(f"--template.{k}={v}" for k, v in flags.items()))

    assert output == "firing: One.\nfiring: Two.\nRunbook: runbooks.md#x"
