"""Recognises third-party actions that use or log in to a cloud, by their names and inputs."""

import re
from collections.abc import Iterator, Mapping

from autoscaler.portability.findings import Cloud, Login, Sign, Tie
from autoscaler.portability.rules import LintRule

KEY_INPUTS: dict[tuple[str, str], Cloud] = {("azure/login", "creds"): "azure"}
"""Inputs that hold a cloud's key, although their names do not show it."""

# Each login action has its cloud, the input that selects OIDC, and those for other credentials.
_LOGINS: dict[str, tuple[Cloud, str, set[str]]] = {
    "aws-actions/configure-aws-credentials": (
        "aws",
        "role-to-assume",
        {"aws-access-key-id", "web-identity-token-file"},
    ),
    "google-github-actions/auth": ("gcp", "workload_identity_provider", {"credentials_json"}),
    "azure/login": ("azure", "client-id", {"creds"}),
}
_USERS: list[tuple[str, LintRule, Cloud]] = [
    (r"aws-actions/amazon-ecr-login", LintRule.CLOUD_REGISTRY, "aws"),
    (r"aws-actions/(?!setup-|.*render|stale-|closed-).*", LintRule.CLOUD_CLI, "aws"),
    (r".*/(?:[\w.-]*-)?s3(?:-[^/]*)?", LintRule.BUCKET, "aws"),
    (r"google-github-actions/upload-cloud-storage", LintRule.BUCKET, "gcp"),
    (r"google-github-actions/(?:deploy|get|ssh|create)-.*", LintRule.CLOUD_CLI, "gcp"),
    (r"azure/(?:cli|powershell|arm-deploy|aks-set-context)", LintRule.CLOUD_CLI, "azure"),
]
_MAY_LOG_IN = re.compile(r"log-?in|auth|credential|oidc|vault|assume")
_NO_CLOUD = re.compile(r"(?:docker|redhat-actions|actions)/")


def action_signs(action: str, inputs: Mapping[str, object]) -> Iterator[Sign]:
    """Yields an action's cloud uses and logins. `action` is in lower case, without a version."""
    if action in _LOGINS:
        yield _login(action, inputs)
    elif known := next((use for use in _USERS if re.fullmatch(use[0], action)), None):
        own_login = any(re.search("key|secret|endpoint|role", name) for name in inputs)
        yield Tie(known[1], known[2], action, needs_login=not own_login)
    elif _MAY_LOG_IN.search(action) and not _NO_CLOUD.match(action):
        yield Login(None, "other")


def _login(action: str, inputs: Mapping[str, object]) -> Sign:
    cloud, federated, others = _LOGINS[action]
    if str(inputs.get("auth-type")).upper() == "IDENTITY":
        return Tie(LintRule.NODE_CREDENTIALS, cloud, action)
    if any(inputs.get(name) for name in others):
        return Login(cloud, "other")
    if inputs.get(federated) and str(inputs.get("role-chaining")).lower() != "true":
        return Login(cloud, "oidc", action)
    return Tie(LintRule.CLOUD_CLI, cloud, action, needs_login=True)
