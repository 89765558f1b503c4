"""How a job's logins decide the linter's findings."""

import pytest

ID_TOKEN = "permissions: {id-token: write}"
OIDC = "{uses: aws-actions/configure-aws-credentials@v4, with: {role-to-assume: r, aws-region: us-east-1}}"  # noqa: E501
LIST = "run: aws ec2 describe-vpcs"
ECR = "123456789012.dkr.ecr.us-east-1.amazonaws.com/a"
CLI, NODE, KEY = "cloud-cli", "node-credentials", "long-lived-key"


@pytest.mark.parametrize(
    ("extra", "steps", "rules"),
    [
        pytest.param(ID_TOKEN, [OIDC, LIST, f"run: docker pull {ECR}"], [], id="oidc"),
        pytest.param("permissions: write-all", [OIDC, LIST], [], id="write-all"),
        pytest.param("", [LIST], [CLI, NODE], id="no-login"),
        pytest.param(ID_TOKEN, [LIST, OIDC], [CLI, NODE], id="login-comes-late"),
        pytest.param("", [OIDC], ["hard-coded-region", NODE], id="no-id-token"),
        pytest.param(ID_TOKEN, [OIDC, "run: gsutil ls"], [CLI, NODE], id="another-cloud"),
        pytest.param("", ["run: aws s3 ls --no-sign-request"], [CLI], id="anonymous"),
        pytest.param("", ["uses: example/vault-login@v1", LIST], [CLI], id="may-log-in"),
        pytest.param("", ["uses: docker/login-action@v3", LIST], [CLI, NODE], id="no-cloud-login"),
        pytest.param("", ["uses: example/upload-s3@v1"], ["cloud-bucket", NODE], id="action"),
        pytest.param(
            "env: {AWS_ACCESS_KEY_ID: '${{ secrets.A }}'}", [LIST], [CLI, KEY], id="stored-key"
        ),
        pytest.param(
            "", ["{uses: Azure/login@v2, with: {creds: '${{ secrets.A }}'}}"], [KEY], id="creds"
        ),
        pytest.param(
            ID_TOKEN,
            [
                "{uses: google-github-actions/auth@v2, with: {workload_identity_provider: p}}",
                "{uses: azure/login@v2, with: {client-id: '${{ secrets.AZURE_CLIENT_ID }}'}}",
                "run: gcloud run deploy --region us-east1; az vm list",
            ],
            [],
            id="other-clouds-oidc",
        ),
        pytest.param(
            f"{ID_TOKEN}\n    container: {ECR}",
            [OIDC],
            ["cloud-registry", NODE],
            id="container-is-pulled-before-login",
        ),
        pytest.param(
            f"services: {{db: {{image: {ECR}, credentials: {{username: u}}}}}}",
            ["run: make"],
            ["cloud-registry"],
            id="service-with-credentials",
        ),
        pytest.param(
            ID_TOKEN, [OIDC, "run: ec2-metadata -i"], ["instance-metadata"], id="oidc-fixes-not-all"
        ),
        pytest.param("", ["{name: aws s3 ls s3://a, run: make}  # gs://b"], [], id="prose"),
        pytest.param("", ["{if: false, run: aws s3 ls}"], [], id="switched-off"),
    ],
)
def test_what_a_job_relies_on(checkout, extra, steps, rules):
    checkout.job(*steps, extra=extra)

    assert checkout.rules() == rules


def test_a_bucket_behind_oidc_is_only_a_note(checkout):
    checkout.job(OIDC, "run: aws s3 cp a s3://b", extra=ID_TOKEN)

    assert [(f.rule, f.severity) for f in checkout.lint().findings] == [("cloud-bucket", "note")]


def test_githubs_runners_have_no_credentials_to_rely_on(checkout):
    checkout.job(LIST, runs_on="ubuntu-latest")

    assert checkout.rules() == [CLI]


def test_a_workflows_setting_is_for_the_job_that_logs_in(checkout):
    checkout.workflow(f"""
        env: {{AWS_REGION: us-east-1}}
        {ID_TOKEN}
        jobs:
          a: {{runs-on: cpu, steps: [{OIDC}]}}
          b: {{runs-on: cpu, steps: [run: make]}}
    """)

    assert checkout.rules() == []


def test_a_shared_line_is_reported_once_with_the_jobs_that_fare_worst(checkout):
    checkout.action("push", "run: ./push.sh")
    checkout.write("push.sh", "tool s3://a")
    checkout.job(OIDC, "uses: ./.github/actions/push", extra=ID_TOKEN, name="good")
    checkout.job("uses: ./.github/actions/push", name="bad")

    (found,) = checkout.lint().findings

    assert (found.severity, found.jobs) == ("warning", (".github/workflows/bad.yml: a",))


def test_a_login_inside_an_action_serves_later_steps(checkout):
    checkout.action("login", OIDC)
    checkout.job("uses: ./.github/actions/login", LIST, extra=ID_TOKEN)

    assert checkout.rules() == []


def test_an_action_that_nothing_calls_may_have_a_login_before_it(checkout):
    checkout.action("list", LIST)

    assert checkout.rules() == [CLI]


@pytest.mark.parametrize(("granted", "fails"), [(ID_TOKEN, False), ("", True)])
def test_a_called_workflow_has_its_callers_permissions(checkout, granted, fails):
    checkout.workflow(f"{granted}\njobs: {{a: {{uses: ./.github/workflows/inner.yml}}}}")
    checkout.workflow(f"on: workflow_call\njobs: {{b: {{runs-on: cpu, steps: [{OIDC}]}}}}", "inner")

    assert (NODE in checkout.rules()) == fails
