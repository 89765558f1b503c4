"""Classifies calls of the clouds' command-line tools as logging in, needing a login, or neither."""

import re
from collections.abc import Iterator, Sequence

from autoscaler.portability.findings import Cloud, Login, Sign, Tie
from autoscaler.portability.rules import LintRule

TOOLS: dict[str, Cloud] = {
    "aws": "aws",
    "eksctl": "aws",
    "s3cmd": "aws",
    "s5cmd": "aws",
    "gcloud": "gcp",
    "gsutil": "gcp",
    "bq": "gcp",
    "az": "azure",
    "azcopy": "azure",
}
METADATA_TOOLS: dict[str, Cloud] = {"ec2-metadata": "aws", "ec2metadata": "aws"}

_FEDERATED = re.compile(r"assume-role-with-web-identity|--federated-token|login .*--cred-file")
_AS_THE_NODE = re.compile(r"^login .*(?:--identity|-i\b|--login-type[ =]MSI)")
_WITH_A_KEY = re.compile(
    r"^auth activate-service-account|^login .*(?:-p|--password|--service-principal)\b"
)
_OTHER_LOGIN = re.compile(r"^(?:auth |sso )?login|^configure (?:set \S*access_key|import)")
_NO_LOGIN = re.compile(
    r"^(?:configure|config|components|extension|bicep|version|help|info|logout)\b"
    r"|^auth (?:configure-docker|revoke|list)|--version|--help|--no-sign-request|--endpoint-url"
    r"|--sas-token|--account-key|--connection-string|[?&]sig="
)
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9-]{0,30}")


def tool_signs(tool: str, arguments: Sequence[str]) -> Iterator[Sign]:
    cloud, line = TOOLS[tool], " ".join(arguments)[:2000]
    subject = f"{tool} {arguments[0]}" if _SUBCOMMAND.fullmatch(arguments[0]) else tool
    if _FEDERATED.search(line):
        yield Login(cloud, "oidc", subject)
    elif _AS_THE_NODE.search(line):
        yield Tie(LintRule.NODE_CREDENTIALS, cloud, f"{subject} --identity")
    elif _WITH_A_KEY.search(line):
        yield Tie(LintRule.LONG_LIVED_KEY, cloud, subject)
        yield Login(cloud, "other")
    elif _OTHER_LOGIN.search(line):
        yield Login(cloud, "other")
    else:
        # azcopy is mostly given a signed URL, in a variable.
        needs_login = tool != "azcopy" and not _NO_LOGIN.search(line)
        yield Tie(LintRule.CLOUD_CLI, cloud, subject, needs_login)
