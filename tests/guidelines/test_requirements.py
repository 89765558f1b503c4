"""The guidelines and the checks that enforce them stay in step."""

import re

import pytest

from autoscaler.manifests.policy.rules import PolicyRule
from autoscaler.model.qualification import Item
from autoscaler.observability.alerts.groups import rule_groups
from autoscaler.portability import rules as lint_rules
from autoscaler.portability.run import lint
from autoscaler.scheduling.reasons import Reason
from tests.support.programs import ROOT

ROWS = [
    [cell.strip() for cell in line.strip("|").split("|")]
    for page in sorted((ROOT / "guidelines").glob("*.md"))
    for line in page.read_text().splitlines()
    if re.match(r"\| [A-Z]{3}-", line)
]
ALERTS = [rule["alert"] for group in rule_groups() for rule in group["rules"] if "alert" in rule]
EACH_SERVES_ONE = {
    *(f"qualify:{item}" for item in Item),
    *(f"policy:{rule}" for rule in PolicyRule),
    *(f"lint:{rule}" for rule in lint_rules.LintRule),
    *(f"alert:{name.removeprefix('Autoscaler')}" for name in ALERTS),
}


def named(cell):
    return [] if cell == "a person" else [check.strip("`") for check in cell.split(", ")]


def exists(check):
    kind, _, name = check.partition(":")
    if kind == "test":
        path, _, function = name.partition("::")
        return f"def {function}(" in (ROOT / path).read_text()
    return check in EACH_SERVES_ONE or (kind == "reason" and name in set(Reason))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_a_requirement_names_checks_that_exist_or_a_person(row):
    _, requirement, checks = row

    assert requirement.endswith(".")
    assert [check for check in named(checks) if not exists(check)] == []


def test_every_check_serves_a_requirement():
    assert EACH_SERVES_ONE - {check for row in ROWS for check in named(row[2])} == set()


def test_no_id_is_used_twice():
    assert len({row[0] for row in ROWS}) == len(ROWS)


def test_the_manual_lists_every_check_of_qualify():
    manual = (ROOT / "docs/how-to/qualifying.md").read_text()

    assert [item for item in Item if f"`{item}`" not in manual] == []


def test_the_manual_lists_every_rule_of_lint_with_its_severity():
    manual = (ROOT / "docs/how-to/lint.md").read_text()
    rows = [f"| `{rule}` | {advice.severity} |" for rule, advice in lint_rules.ADVICE.items()]

    assert [row for row in rows if row not in manual] == []


def test_the_portable_workflow_is_clean_only_after(tmp_path):
    page = (ROOT / "guidelines/portable-jobs.md").read_text()
    found = []
    for workflow in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL):
        (tmp_path / "ci.yml").write_text(workflow)
        found.append({finding.rule for finding in lint([tmp_path / "ci.yml"]).findings})

    before, after = found
    assert before == {
        *("cloud-registry", "cloud-bucket", "cloud-cli", "hard-coded-region"),
        *("instance-metadata", "node-credentials", "long-lived-key"),
    }
    assert after == set()
