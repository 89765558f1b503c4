"""Loading a fleet file, and the errors and warnings that it reports."""

import json
from datetime import date
from decimal import Decimal

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from autoscaler.errors import UserError
from autoscaler.fleet import check_fleet, load_fleet
from autoscaler.fleet.schema import json_schema
from autoscaler.fleet.source import parse
from autoscaler.fleet.starter import starter_fleet

CLEAN = """\
version: 1
github:
  url: https://github.com/example-org
  runner_group: multicloud
hub:
  url: https://ci.example.com
scheduling:
  strategy: lowest-cash
accounts:
  aws:
    sponsor: Example Foundation
    grants:
      - {amount: 40000, starts: 2026-03-01, expires: 2026-09-01}
    cash_limit_per_month: 5000
clusters:
  aws-east:
    provider: aws
    region: us-east-1
    account: aws
    weight: 1
    capacity: {cpu: 4000, memory: 16Ti, nvidia.com/gpu: 64}
    pools:
      linux.2xlarge: {price_per_hour: 0.34}
      linux.gpu.1: {price_per_hour: 1.62, max_runners: 40}
pools:
  linux.2xlarge:
    resources: {cpu: 8, memory: 16Gi}
    labels: [lf.linux.2xlarge]
    min_idle: 2
  linux.gpu.1:
    resources: {cpu: 16, nvidia.com/gpu: 1}
"""


def check(content):
    return check_fleet(content.encode() if isinstance(content, str) else content, "fleet.yaml")


def edited(old, new, text=CLEAN):
    assert old in text
    return text.replace(old, new, 1)


def test_the_documented_file_means_what_it_says():
    report = check(CLEAN)

    assert report.problems == ()
    fleet = report.fleet
    assert fleet.pools["linux.2xlarge"].resources == {"cpu": 8000, "memory": 16 * 2**30 * 1000}
    assert fleet.terms["linux.2xlarge"]["aws-east"].price_per_hour == Decimal("0.34")
    assert fleet.accounts["aws"].grants[0].expires == date(2026, 9, 1)
    assert fleet.labels_of("linux.2xlarge") == ("linux.2xlarge", "lf.linux.2xlarge")


SPELLINGS = {
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
    "document markers": f"---\n{CLEAN}---\n",
    "quoted version": edited("version: 1", 'version: "1"'),
    "quoted price": edited("0.34", "'0.340'"),
    "quoted date": edited("2026-03-01", '"2026-03-01"'),
    "slashed date": edited("2026-03-01", "2026/3/1"),
    "timestamp": edited("2026-03-01", "2026-03-01T01:00:00+01:00"),
    "underscores": edited("40000", "40_000"),
    "exponent": edited("40000", "4e4"),
    "millicores": edited("cpu: 8,", "cpu: 8000m,"),
    "other unit": edited("16Gi", "16384Mi"),
    "whole float": edited("min_idle: 2", "min_idle: 2.0"),
    "one label": edited("[lf.linux.2xlarge]", "lf.linux.2xlarge"),
    "blank value": edited("weight: 1", "weight:"),
    "trailing slash": edited("example-org", "example-org/"),
    "merge key": edited(
        "{price_per_hour: 1.62, max_runners: 40}",
        "{<<: [*cheap, {max_runners: 40, price_per_hour: 9}], price_per_hour: 1.62}",
        edited("{price_per_hour: 0.34}", "&cheap {price_per_hour: 0.34}"),
    ),
    "anchor under x-": "x-aws: &aws {provider: aws}\n" + edited("provider: aws", "<<: *aws"),
    "JSON": json.dumps(YAML(typ="safe").load(CLEAN), default=str, indent=2),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_ordinary_spellings_give_the_same_fleet(content):
    assert check(content).require() == check(CLEAN).fleet


@pytest.mark.parametrize(
    ("old", "new", "line", "key", "words"),
    [
        ("weight:", "wieght:", 20, "clusters.aws-east.wieght", "Did you mean 'weight'?"),
        (
            "resources: {cpu: 16",
            "resorces: {cpu: 16",
            31,
            "pools.linux.gpu.1.resorces",
            "'resources'",
        ),
        ("price_per_hour: 0.34", "price_per_hr: 0.34", 23, None, "'price_per_hour'"),
        ("weight: 1", "region: x", 20, "clusters.aws-east.region", "first given on line 18"),
        ("account: aws", "account: asw", 19, "clusters.aws-east.account", "Did you mean 'aws'?"),
        ("linux.gpu.1: {price", "linux.gpu1: {price", 24, None, "Did you mean 'linux.gpu.1'?"),
        ("gpu: 1}", "gpu: 65}", 31, "pools.linux.gpu.1.resources", "has 64 nvidia.com/gpu"),
        ("\npools:", "\npools:\n  new: {resources: {}}", 26, "pools.new", "no cluster offers"),
        ("{price_per_hour: 0.34}", "{}", 23, None, "has no price"),
        ("provider: aws", "provider: gpc", 17, None, "Did you mean 'gcp'?"),
        ("16Gi", "16GB", 27, "pools.linux.2xlarge.resources.memory", "Did you mean 16Gi?"),
        ("16Gi", "512m", 27, None, "counts bytes"),
        ("cpu: 8", "cpus: 8", 27, None, "Did you mean 'cpu'?"),
        ("nvidia.com/gpu: 1}", "gpu: 1}", 31, None, "'nvidia.com/gpu'"),
        ("nvidia.com/gpu: 64", "nvidia.com/gpus: 64", 21, None, "'nvidia.com/gpu'"),
        ("gpu: 1}", "gpu: 0.5}", 31, None, "whole number"),
        ("min_idle: 2", "min_idle: -1", 29, None, "negative"),
        ("min_idle: 2", "min_idle: true", 29, None, "not a number"),
        ("weight: 1", "weight: .nan", 20, None, "not a number"),
        ("month: 5000", "month: 5,000", 14, None, "no commas"),
        ("month: 5000", "month: unlimted", 14, None, "'unlimited'"),
        ("40000", "40,000", 13, None, "comma"),
        ("2026-03-01", "01/03/2026", 13, "accounts.aws.grants[0].starts", "year first"),
        ("2026-03-01", "2026-02-30", 13, None, "not in the calendar"),
        ("2026-09-01", "2026-03-01", 13, "accounts.aws.grants[0]", "not after"),
        ("https://github.com/example-org", "github.com/example-org", 3, None, "https://"),
        ("ci.example.com", "ci.example.com/ci", 6, "hub.url", "under a path"),
        ("runner_group: multicloud", "token: abc", 4, None, "AUTOSCALER_*"),
        ("version: 1", "version: 2", 1, "version", "upgrade"),
        ("version: 1\n", "", 1, "version", "missing"),
        ("[lf.linux.2xlarge]", "a, b", 28, None, "one by one"),
        ("    weight", "\tweight", 20, "", "tabs"),
        ("weight: 1", "weight: *one", 20, "", "anchor"),
    ],
)
def test_one_mistake_gives_one_error_with_its_line_and_fix(old, new, line, key, words):
    report = check(edited(old, new))

    (problem,) = report.problems
    assert report.fleet is None
    assert (problem.file, problem.line) == ("fleet.yaml", line)
    assert key in (None, problem.key)
    assert words in str(problem)


def test_errors_of_every_kind_show_in_one_run():
    text = edited("weight: 1", "wieght: 1\n    region: again", edited("account: aws", "account: x"))

    problems = check(edited("gpu: 1}", "gpu: 65}", edited("16Gi", "lots", text))).problems

    assert [problem.line for problem in problems] == [19, 20, 21, 28, 32]


def test_a_mistake_in_an_anchor_is_reported_once_where_it_was_written():
    text = edited("{price_per_hour: 0.34}", "&a {price_per_hour: cheap}")

    (problem,) = check(edited("{price_per_hour: 1.62, max_runners: 40}", "*a", text)).problems

    assert problem.line == 23


def test_a_password_in_a_url_is_not_echoed():
    (problem,) = check(edited("https://ci", "https://me:hunter2@ci")).problems

    assert "hunter2" not in str(problem)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        pytest.param("", "holds no fleet", id="empty"),
        pytest.param("- a", "holds no fleet", id="list"),
        pytest.param(b"a: \xe9", "not UTF-8", id="Latin-1"),
        pytest.param("a: \x00", "control character", id="binary"),
        pytest.param("a: &a [*a]", "nested", id="cycle"),
        pytest.param("a: &a {<<: *a}", "nested", id="merge cycle"),
        pytest.param("[" * 2000, "nested", id="deep"),
        pytest.param(BOMB, "expands", id="alias bomb"),
        pytest.param(f"{CLEAN}---\n{CLEAN}", "second YAML document", id="two documents"),
    ],
)
def test_a_file_that_is_no_fleet_is_refused_clearly(content, words):
    (problem,) = check(content).problems

    assert words in problem.message


@given(
    st.integers(0, CLEAN.count("\n") - 1),
    st.sampled_from(
        ["", "[]", "{}", "[[1]]", "{a: {b: 1}}", "~", "1e999", "'\\ud800'", "- 1", "é"]
    ),
)
def test_no_value_anywhere_crashes_the_loader(number, value):
    lines = CLEAN.splitlines()
    key = lines[number].partition(":")[0]
    depth = len(key) - len(key.lstrip())
    end = next(
        (n for n in range(number + 1, len(lines)) if not lines[n].startswith(" " * (depth + 1))),
        len(lines),
    )
    lines[number:end] = [f"{key}: {value}"]

    report = check("\n".join(lines))

    assert (report.fleet is None) == any(p.severity == "error" for p in report.problems)


def test_pools_that_share_labels_are_a_warning():
    labels = "    labels: [self-hosted, Linux]\n"
    text = edited("    labels: [lf.linux.2xlarge]\n", labels) + labels

    report = check(text)

    (warning,) = report.problems
    assert warning.severity == "warning"
    assert "[self-hosted, Linux]' fits linux.2xlarge and linux.gpu.1" in warning.message
    assert report.fleet.pools_serving(["LINUX", "self-hosted"]) == ["linux.2xlarge", "linux.gpu.1"]


def test_a_missing_file_names_the_fix(tmp_path):
    with pytest.raises(UserError, match="autoscaler init"):
        load_fleet(tmp_path / "absent.yaml")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        starter_fleet("https://github.com/o", date(2026, 1, 1)),
        *(SPELLINGS[n] for n in ("blank value", "one label", "quoted price", "anchor under x-")),
    ],
)
def test_editors_accept_what_the_loader_accepts(text):
    assert check(text).problems == ()
    jsonschema.validate(_as_json(text), json_schema())


def test_editors_flag_an_unknown_key():
    with pytest.raises(jsonschema.ValidationError, match="wieght"):
        jsonschema.validate(_as_json(edited("weight", "wieght")), json_schema())


def _as_json(text):
    return json.loads(json.dumps(YAML(typ="safe").load(text), default=str))


def test_a_folded_block_is_joined_with_nothing_but_spaces():
    data, _ = parse(b"reason: >-\n  two\n  lines\n", "fleet.yaml")

    assert data["reason"] == "two lines"
