"""The linter finds cloud uses in shell scripts."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoscaler.portability.findings import Tie
from autoscaler.portability.scripts import script_signs

REGISTRY, BUCKET, CLI = "cloud-registry", "cloud-bucket", "cloud-cli"
METADATA, KEY, REGION = "instance-metadata", "long-lived-key", "hard-coded-region"


def ties(script):
    return [sign for _, sign in script_signs(script) if isinstance(sign, Tie)]


@pytest.mark.parametrize(
    ("script", "rule", "cloud"),
    [
        ("docker pull 123456789012.dkr.ecr.us-east-1.amazonaws.com/a", REGISTRY, "aws"),
        ("I=${{ vars.ID }}.dkr.ecr.${{ vars.REGION }}.amazonaws.com", REGISTRY, "aws"),
        ("I=${{ inputs.big && 'eu.gcr.io/a/b' || 'alpine' }}", REGISTRY, "gcp"),
        ("docker pull us-central1-docker.pkg.dev/a/b/c", REGISTRY, "gcp"),
        ("docker pull ${NAME}.azurecr.io/a", REGISTRY, "azure"),
        ('{ echo "IMAGE=gcr.io/a/b"; } >> "$GITHUB_ENV"', REGISTRY, "gcp"),
        ("echo s3://$BUCKET/a > list", BUCKET, "aws"),
        ("curl https://a.s3.eu-west-1.amazonaws.com/b#part", BUCKET, "aws"),
        ("curl https://s3-us-west-2.amazonaws.com/a/b", BUCKET, "aws"),
        ("tool --cache=gs://a", BUCKET, "gcp"),
        ("wget https://storage.googleapis.com/a/b", BUCKET, "gcp"),
        ("curl https://a.blob.core.windows.net/b", BUCKET, "azure"),
        ("python - <<EOF\nprint(it's)\nread('s3://a')\nEOF", BUCKET, "aws"),
        ("if ! A=b sudo -E timeout 5m aws s3 ls; then exit; fi", CLI, "aws"),
        ('echo "I am $(aws sts get-caller-identity)"', CLI, "aws"),
        ("me=`gcloud projects list`", CLI, "gcp"),
        ("docker exec box bash -ec 'make && gsutil ls'", CLI, "gcp"),
        ("bash <<'EOF'\naz vm list\nEOF", CLI, "azure"),
        ("n=$((1 << shift))\n/usr/bin/aws \\\n  s3 ls", CLI, "aws"),
        ('COPY="aws s3 cp"', CLI, "aws"),
        ("curl 169.254.169.254/latest/meta-data/", METADATA, "aws"),
        ("ec2-metadata", METADATA, "aws"),
        ("curl http://metadata.google.internal/computeMetadata/v1/", METADATA, "gcp"),
        ("curl 'http://169.254.169.254/metadata/instance?api-version=1'", METADATA, "azure"),
        ("HOST=169.254.169.254", METADATA, None),
        ("az login --identity", "node-credentials", "azure"),
        ("export AWS_SECRET_ACCESS_KEY=${{ secrets.ANY }}", KEY, "aws"),
        ("echo '${{ secrets.GCP_SA_KEY }}' > key.json", KEY, "gcp"),
        ("gcloud auth activate-service-account --key-file k", KEY, "gcp"),
        ('az login --service-principal -u "$A" -p "$B"', KEY, "azure"),
        ("deploy ${REGION:-eu-west-2}", REGION, "aws"),
        ("deploy --zone=europe-west4-a", REGION, "gcp"),
        ("places=(\n  westeurope\n)", REGION, "azure"),
    ],
)
def test_a_tie_is_found_once(script, rule, cloud):
    assert [(tie.rule, tie.cloud) for tie in ties(script)] == [(rule, cloud)]


@pytest.mark.parametrize(
    "script",
    [
        "# aws s3 cp a s3://b",
        "make  # it's not s3://b\n# nor aws s3 ls",
        "x=$(\n  # aws s3 ls\n  date\n)",
        "python - <<EOF\n# s3://a\nEOF",
        'echo "Run aws s3 ls s3://a in us-east-1" >&2',
        'echo "see s3://a" >> "$GITHUB_STEP_SUMMARY"',
        "cat <<EOF\naws s3 ls s3://a\nEOF",
        "pip install aws awscli; cd aws/lambda; which aws",
        "case $1 in\n  aws|az) make ;;\nesac",
        "clouds=(aws gcp azure)",
        "[[ $FLEET_REGION == us-east-1 ]] && make \"${{ contains(env.A, 'gcr.io/') }}\"",
        "docker pull public.ecr.aws/a/b gcr.io/distroless/static k8s.gcr.io/pause",
        "curl https://awscli.amazonaws.com/a.zip https://logs.example.com/s3/a",
        "export NO_PROXY=localhost,169.254.169.254",
        "NAME=staging-us-east-2-small",
        "ARN=arn:aws:devicefarm:us-west-2:123456789012:project:a",
        'labels=\'["self-hosted", "eastus2"]\'',
        "export AWS_ACCESS_KEY_ID=${{ steps.login.outputs.key }} A=AKIAIOSFODNN7EXAMPLE",
        "export ROLE=${{ secrets.AWS_ROLE_ARN }} ID=${{ secrets.AZURE_CLIENT_ID }}",
    ],
)
def test_what_only_looks_like_a_tie(script):
    assert ties(script) == []


def test_no_secret_is_repeated():
    key = "AKIA" + "Q" * 16

    found = ties(f"A={key} curl 'https://a.blob.core.windows.net/b?sig=hush'; az login -p hush")

    assert [tie.subject for tie in found] == ["AKIA...", "a.blob.core.windows.net/b", "az login"]


@settings(max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from([*"\"'`()\n \\|>#=$", "$(", "<<A", "${{", "}}", "bash -c ", "az a"]))
)
def test_any_text_is_read(pieces):
    script = "".join(pieces)

    assert all(0 <= offset <= len(script) for offset, _ in script_signs(script))


@pytest.mark.parametrize("piece", ["$(", "retry", "a.", "${{ '", "x=("])
def test_a_long_run_of_one_thing_ends(piece):
    assert ties(piece * 5000 + "=east") == []
