"""Recognises long-lived cloud keys by the names of their variables and secrets."""

import re
from collections.abc import Iterator

from autoscaler.portability.expressions import EXPRESSION
from autoscaler.portability.findings import Cloud, Login, Sign, Tie
from autoscaler.portability.rules import LintRule

_NAMES: dict[Cloud, re.Pattern[str]] = {
    "aws": re.compile(r"(?:AWS|S3|ECR)_(?:\w{0,40}_)?(?:ACCESS_KEY(?:_ID)?|SECRET_KEY)(?:_|$)"),
    "gcp": re.compile(
        r"(?:GCP|GCS|GCR|GKE|GOOGLE|GCLOUD)_(?:\w{0,40}_)?"
        r"(?:CREDENTIALS|(?:SA|ACCOUNT|SERVICE|JSON)_KEY|KEYFILE|ACCOUNT_JSON)(?:_|$)"
        r"|^CREDENTIALS_JSON$|^SERVICE_ACCOUNT_KEY$"
    ),
    "azure": re.compile(
        r"(?:AZURE|^ARM|ACR)_(?:\w{0,40}_)?(?:CLIENT_SECRET|CREDENTIALS|PASSWORD|SAS_TOKEN"
        r"|(?:STORAGE|ACCOUNT|ACCESS)_KEY|STORAGE_CONNECTION_STRING)(?:_|$)"
    ),
}
_SECRET = re.compile(r"\bsecrets(?:\.|\[')([\w-]+)")
_WRITTEN_OUT = re.compile(r"\bAKIA(?![A-Z0-9]{9}EXAMPLE)[A-Z0-9]{16}\b")


def keys(name: str, text: str, cloud: Cloud | None = None) -> Iterator[tuple[int, Sign]]:
    """Finds keys in a value called `name`. With `cloud`, any secret in it is that cloud's key."""
    for match in _WRITTEN_OUT.finditer(text):
        yield from _key(match.start(), "aws", "AKIA...")
    named = cloud or _cloud_of(name)
    for expression in EXPRESSION.finditer(text):
        for secret in _SECRET.finditer(expression[0]):
            if owner := named or _cloud_of(secret[1]):
                yield from _key(expression.start(), owner, f"secrets.{secret[1]}")
    if named and text.strip("\"'"):  # wherever it comes from, it is not the node's
        yield 0, Login(named, "other")


def _key(offset: int, cloud: Cloud, subject: str) -> Iterator[tuple[int, Sign]]:
    yield offset, Tie(LintRule.LONG_LIVED_KEY, cloud, subject)
    yield offset, Login(cloud, "other")


def _cloud_of(name: str) -> Cloud | None:
    name = name.upper().replace("-", "_")
    return next((cloud for cloud, pattern in _NAMES.items() if pattern.search(name)), None)
