"""Adopting the linter in an existing repository, with suppressions and a baseline."""

import pytest

from autoscaler.errors import UserError
from autoscaler.portability.baseline import read_baseline, write_baseline

WORKFLOW = """\
jobs:
  a:
    runs-on: cpu
    steps:
      {above_step}
      - name: first
        run: |
          {above_command}
          tool s3://one \\
          s3://two
          tool s3://three  {beside}
      - run: tool s3://four
"""


@pytest.mark.parametrize(
    ("where", "comment", "left"),
    [
        ("beside", "ignore", "one two four"),
        ("beside", "ignore[cloud-cli, cloud-bucket] it is public", "one two four"),
        ("beside", "ignore[cloud-cli]", "one two three four"),
        ("beside", "ignore[buckets]", "one two buckets three four"),
        ("above_command", "ignore[cloud-bucket]", "three four"),
        ("above_step", "ignore[cloud-bucket]", "four"),
        ("beside", "ignore-file[cloud-bucket]", ""),
    ],
)
def test_how_far_a_suppression_reaches(checkout, where, comment, left):
    places = dict.fromkeys(["above_step", "above_command", "beside"], "")
    checkout.workflow(WORKFLOW.format(**places | {where: f"# autoscaler: {comment}"}))

    assert [f.subject.removeprefix("s3://") for f in checkout.lint().findings] == left.split()


def test_a_baseline_survives_moves_and_admits_no_more(checkout, tmp_path):
    checkout.job("run: tool s3://a", "run: tool s3://b")
    write_baseline(path := tmp_path / "baseline.json", checkout.lint().findings)
    checkout.root = checkout.root.rename(tmp_path / "elsewhere")
    checkout.job("run: make", "run: tool -v s3://b", "run: tool s3://a", "run: tool s3://a s3://c")

    report = checkout.lint(baseline=read_baseline(path))

    assert [(f.place.line, f.subject) for f in report.findings] == [(10, "s3://a"), (10, "s3://c")]
    assert report.baselined == 2


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff", b'{"version": 2, "findings": []}'])
def test_a_bad_baseline_is_a_mistake(checkout, content):
    with pytest.raises(UserError, match="is not a baseline"):
        read_baseline(checkout.write("baseline.json", content))


@pytest.mark.parametrize("name", ["ci.yml", "package.json"])
def test_a_baseline_replaces_no_other_file(checkout, name):
    with pytest.raises(UserError, match="exists"):
        write_baseline(checkout.write(name, '{"name": "a"}'), [])
