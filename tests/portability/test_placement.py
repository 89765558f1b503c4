"""The linter works out which pools and clusters can run a job."""

import pytest

from tests.support.fleets import make_fleet

FLEET = make_fleet(
    {"east": {"provider": "aws"}, "west": {"provider": "gcp", "pools": {"cpu": {}}}},
    {"cpu": {"labels": ["linux"]}, "gpu": {"runner_group": "heavy"}},
)
UNKNOWN = ""


def asked(checkout):
    return sorted(str(one.request) for one in checkout.lint(FLEET).placements)


@pytest.mark.parametrize(
    ("runs_on", "status", "clusters", "fix"),
    [
        ("[CPU, linux]", "served", ("east", "west"), None),
        ("{group: heavy}", "served", ("east",), None),
        ("ubuntu-24.04-arm", "hosted", (), None),
        ("big-32-cores", "other", (), None),
        ("cppu", "unserved", (), "Did you mean 'cpu'?"),
        ("[self-hosted, cpu]", "unserved", (), "Remove 'self-hosted'"),
        ("[gpu, linux]", "unserved", (), "Use a pool's label"),
        ("{group: heavy, labels: cpu}", "unserved", (), "runner group"),
        ("${{ needs.pick.outputs.prefix }}cpu", "unknown", (), "Write the labels"),
    ],
)
def test_where_a_label_leads(checkout, runs_on, status, clusters, fix):
    checkout.job("run: make", runs_on=runs_on)

    report = checkout.lint(FLEET, other_runners=["*-cores"])

    assert [(one.status, one.clusters) for one in report.placements] == [(status, clusters)]
    assert [fix in found.fix for found in report.findings] == ([True] if fix else [])
    assert bool(report.failing) == (status == "unserved")


@pytest.mark.parametrize(
    ("runs_on", "matrix", "labels"),
    [
        ("matrix.a", "{a: [x, y], exclude: [a: y], include: [a: z]}", ["x", "z"]),
        ("matrix.b", "{a: [1, 2], include: [{b: x}, {a: 2, b: y}]}", ["x", "y"]),
        ("matrix.a.B", "{a: [{b: x}, {b: [y, z]}]}", ["x", "y, z"]),
        ("matrix['b'] || 'y'", "{include: [{a: 1, b: x}, {a: 2}]}", ["x", "y"]),
        ("matrix.a == 2 && 'x' || 'y'", "{a: [2]}", ["x"]),
        ("!matrix.a && 'x' || 'y'", "{a: [false]}", ["x"]),
        ("startsWith(matrix.a, 'AR') && 'x' || 'y'", "{a: [arm]}", ["x"]),
        ("""fromJSON(format('["x", "{0}"]', matrix.a))""", "{a: [y]}", ["x, y"]),
        ("github.ref == 'a' && 'x' || 'y'", "{a: [1]}", ["x", "y"]),
        ("vars.RUNNER || 'x'", "{a: [1]}", [UNKNOWN, "x"]),
        ("matrix.a", "{a: [x], b: '${{ fromJSON(needs.a.outputs.b) }}'}", ["x"]),
        ("matrix.a", "{a: [x], include: '${{ fromJSON(vars.MORE) }}'}", [UNKNOWN, "x"]),
        ("matrix.a", "'${{ fromJSON(needs.a.outputs.b) }}'", [UNKNOWN]),
        ("matrix.a", str({axis: list(range(10)) for axis in "abcdefghi"}), [UNKNOWN]),
        ("matrix.a ==", "{a: [x]}", [UNKNOWN]),
        ("(" * 900 + "1" + ")" * 900, "{a: [x]}", [UNKNOWN]),
    ],
    ids=range(16),
)
def test_a_matrix_is_expanded(checkout, runs_on, matrix, labels):
    checkout.job("run: a", runs_on=f"${{{{ {runs_on} }}}}", extra=f"strategy: {{matrix: {matrix}}}")

    assert asked(checkout) == labels


def test_an_expression_may_be_folded(checkout):
    checkout.job("run: make", runs_on=">-\n      ${{ true &&\n      'x' }}")

    assert asked(checkout) == ["x"]


def test_an_input_is_any_of_its_options_and_empty_on_a_push(checkout):
    checkout.workflow("""
        on: {push: , workflow_dispatch: {inputs: {size: {options: [x, y]}}}}
        jobs: {a: {runs-on: "${{ inputs.size || 'z' }}", steps: []}}
    """)

    assert asked(checkout) == ["x", "y", "z"]


def test_a_called_workflow_runs_as_its_caller_says(checkout):
    checkout.workflow("""\
        jobs:
          usual: {uses: ./.github/workflows/inner.yml}
          tied: {uses: ./.github/workflows/inner.yml, with: {push: true}}
          typo:
            strategy: {matrix: {size: [cppu]}}
            uses: ./.github/workflows/inner.yml
            with: {runner: "${{ matrix.size }}"}
          far: {uses: example/other/.github/workflows/a.yml@v1}
    """)
    inner = """
        on: {workflow_call: {inputs: {runner: {default: cpu}, push: {default: false}}}}
        jobs:
          a:
            runs-on: ${{ inputs.runner }}
            steps: [{if: always() && inputs.push, run: aws s3 ls}]
    """
    checkout.workflow(inner, "inner")

    placed = checkout.lint(FLEET).placements

    assert [(p.job, p.place.line, p.status, p.clusters, p.unsuitable) for p in placed] == [
        ("usual / a", 2, "served", ("east", "west"), ()),
        ("tied / a", 3, "served", ("east",), ("west",)),
        ("typo / a", 6, "unserved", (), ()),
        ("far", 8, "elsewhere", (), ()),
    ]


def test_a_suppressed_tie_rules_no_cluster_out(checkout):
    checkout.job("run: ec2-metadata || true  # autoscaler: ignore[instance-metadata]")

    assert checkout.lint(FLEET).placements[0].clusters == ("east", "west")
