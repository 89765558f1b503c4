"""How the linter finds and reads a repository's files."""

import os

import pytest

from autoscaler.errors import UserError
from autoscaler.portability.run import lint

CI = ".github/workflows/ci.yml"
TIED = "run: tool s3://a"
BUCKET = "cloud-bucket"
LINES = """\
on: push
env:
  A: &shared |
    make
    tool s3://5
jobs:
  a:
    runs-on: cpu
    steps:
      - run: |  # not s3://here

          make \\
            s3://13
      - run: >-
          tool s3://15
          tool

          tool s3://18
      - run: "tool
          s3://20"
      - run:
          tool s3://22
      - run: *shared
      - uses: example/retry@v1
        with:
          command: |
            # s3://no
            tool s3://28
      - shell: python
        run: read("s3://30")  # s3://no
"""


@pytest.mark.parametrize(
    "content",
    [LINES.encode(), LINES.replace("\n", "\r\n").encode("utf-8-sig"), LINES.encode("utf-16")],
    ids=["plain", "windows", "utf-16"],
)
def test_a_finding_is_on_the_line_where_it_was_written(checkout, content):
    checkout.workflow(content)

    found = [(found.subject, found.place.line) for found in checkout.lint().findings]

    assert found == [(f"s3://{line}", line) for line in (5, 13, 15, 18, 20, 22, 28, 30)]


@pytest.mark.parametrize(
    "step",
    [
        "run: ./ci/a.sh",
        "run: A=b bash -e ci/a.sh now",
        "run: . ${{ github.workspace }}/ci/a.sh",
        "run: source $GITHUB_WORKSPACE/checkout/ci/a.sh",
        "run: cd ci && ./a.sh",
        "run: cd ci; x=$(cd ../docs && pwd); ./a.sh",
        "{run: ./a.sh, working-directory: ci}",
        "run: docker exec box bash ci/a.sh",
        "run: ci/outer",
        "uses: ./checkout/.github/actions/x",
    ],
)
def test_a_called_script_is_read(checkout, step):
    checkout.write("ci/a.sh", "make\ntool s3://a")
    checkout.write("ci/outer", '#!/usr/bin/env bash\nsource "$(dirname "$0")/a.sh"')
    checkout.action("x", "run: ${{ github.action_path }}/../../../ci/a.sh")
    workflow = checkout.job(step)

    assert [found.place for found in lint([workflow]).findings] == [("ci/a.sh", 2)]


def test_a_script_that_is_only_named_is_not_read(checkout):
    checkout.write("a.sh", "tool s3://a")
    checkout.job("run: shellcheck ./a.sh; source /etc/profile.d/b.sh")

    assert checkout.places() == []


def test_circles_and_webs_of_calls_end(checkout):
    for n in range(40):
        calls = (f"uses: ./.github/actions/{(n + step) % 40}" for step in (1, 2, 3))
        checkout.action(n, TIED, *calls)
    checkout.write("a.sh", "./a.sh")
    checkout.job("uses: ./.github/actions/0", "run: ./a.sh")
    checkout.workflow("jobs: {a: {uses: ./.github/workflows/self.yml}}", "self")

    assert checkout.rules() == ["bad-file", *[BUCKET] * 40]


def test_nothing_outside_the_repository_is_read(checkout):
    outside = checkout.write("../outside/action.yml", f"runs: {{steps: [{TIED}]}}").parent
    script = checkout.write("../outside/a.sh", "tool s3://a")
    calls = "uses: ./../outside", "run: ../outside/a.sh", "run: ./link/a.sh", f"run: {script}"
    workflows = checkout.job(*calls).parent
    (checkout.root / "link").symlink_to(outside)
    (workflows / "link.yml").symlink_to(outside / "action.yml")

    assert checkout.places() == [
        (CI, 7, "not-followed"),
        (CI, 8, "not-followed"),
        (".github/workflows/link.yml", 1, "bad-file"),
        ("link/a.sh", 1, "bad-file"),
    ]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("jobs: [", "not valid YAML"),
        ('a: "\\UFFFFFFFF"', "not valid YAML"),
        ("", "neither a workflow nor an action"),
        ("jobs: {a: 1}", "has no steps"),
        (b"name: caf\xe9", "not UTF-8"),
        (BOMB, "the file expands"),
        ("jobs: &a {a: *a}", "nested"),
        ("#" * 2**20 + "\n", "over 1 MiB"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.symlink_to(path), "not a regular file"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_reported_and_the_rest_are_read(checkout, content, why):
    folder = checkout.job(TIED).parent
    content(folder / "bad.yml") if callable(content) else checkout.workflow(content, "bad")

    bad, tied = checkout.lint().findings

    assert (bad.rule, why in bad.message, tied.rule) == ("bad-file", True, BUCKET)


@pytest.mark.parametrize("path", ["", ".github", ".github/workflows", CI])
def test_any_path_to_a_workflow_finds_the_same(checkout, path):
    checkout.job(TIED)
    checkout.write(".github/dependabot.yml", "version: 2")
    checkout.write("chart.yml", "{{ not yaml")

    report = lint([checkout.root / path] * 2)

    assert (report.files, [found.place for found in report.findings]) == (1, [(CI, 7)])


@pytest.mark.parametrize("path", ["", "missing"])
def test_a_path_without_workflows_is_a_mistake(checkout, path):
    checkout.write("other.yml", "a: b")

    with pytest.raises(UserError, match="Name a repository"):
        lint([checkout.root / path])
