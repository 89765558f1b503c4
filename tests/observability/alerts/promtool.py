"""Runs the rules over made-up series, and checks what queries then return."""

import json
import re
import subprocess

from autoscaler.observability.alerts import rule_groups
from tests.observability.alerts.timelines import collected, scraped
from tests.support.programs import program

RULES = [rule for group in rule_groups() for rule in group["rules"]]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}


def run(name, *arguments):
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def rules_behind(alerts):
    """Only these are evaluated, which makes the tests several times quicker."""
    needed = set(alerts)
    while True:
        rules = [rule for rule in RULES if rule.get("alert", rule.get("record")) in needed]
        read = {name for rule in rules for name in re.findall(r"autoscaler[\w:]+", rule["expr"])}
        if read <= needed:
            return rules, read
        needed |= read


def returns(query, minute, *label_sets, value=1):
    samples = [{"labels": labels, "value": value} for labels in label_sets]
    return {"expr": query, "eval_time": f"{minute}m", "exp_samples": samples}


def replay(folder, alerts, series, minutes, queries=(), messages=()):
    rules, read = rules_behind(alerts)
    inputs = {
        way.__name__: [one for one in way(series, minutes) if one["series"].split("{")[0] in read]
        for way in (scraped, collected)
    }
    step = f"{minutes.step}m"
    expected = {"promql_expr_test": list(queries), "alert_rule_test": list(messages)}
    tests = [
        {"name": way, "interval": step, "input_series": samples, **expected}
        for way, samples in inputs.items()
    ]
    suite = {"rule_files": ["rules.json"], "evaluation_interval": step, "tests": tests}
    (folder / "rules.json").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    (folder / "tests.json").write_text(json.dumps(suite))
    run("promtool", "test", "rules", folder / "tests.json")
