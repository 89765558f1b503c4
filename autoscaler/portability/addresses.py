"""Finds cloud registries, buckets, metadata services and regions in text."""

import re
from collections.abc import Iterator

from autoscaler.portability.expressions import EXPRESSION
from autoscaler.portability.findings import Cloud, Tie
from autoscaler.portability.rules import LintRule

_HOST = r"(?<![\w.$-])(?:[\w.$-]{0,200}\.)?"
_PART = r"[\w.$-]{1,200}"
_PATH = r"(?:/[\w.$/-]{0,200})?"
_METADATA = r"(?<![\d.])169\.254\.169\.254(?!\d)"
_COMPASS = "(?:north|south)(?:east|west)?|east|west|central"
_AZURE_LANDS = (
    "australia|austria|belgium|brazil|canada|chile|france|germany|indonesia|israel|italy|japan"
    "|korea|malaysia|mexico|newzealand|norway|poland|qatar|southafrica|spain|sweden|switzerland"
    "|uae|uk"
)


def _region(pattern: str) -> str:
    """Matches a region that is not part of a longer name, including the default in
    ${REGION:-here}.
    """
    return rf"(?:(?<![\w-])|(?<=:-))(?:{pattern})(?![\w-])"


# An earlier match hides a later one that overlaps it, such as the region in a registry's host.
_SOURCES: list[tuple[LintRule | None, Cloud | None, str]] = [
    (LintRule.CLOUD_REGISTRY, "aws", rf"{_HOST}dkr[.-]ecr(?:-fips)?\.{_PART}{_PATH}"),
    (LintRule.CLOUD_REGISTRY, "gcp", rf"{_HOST}(?<!k8s\.)(?<!mirror\.)gcr\.io\b{_PATH}"),
    (LintRule.CLOUD_REGISTRY, "gcp", rf"{_HOST}[\w$-]{{0,200}}docker\.pkg\.dev\b{_PATH}"),
    (LintRule.CLOUD_REGISTRY, "azure", rf"{_HOST}azurecr\.(?:io|cn|us)\b{_PATH}"),
    (LintRule.BUCKET, "aws", rf"\bs3[an]?://{_PART}"),
    (LintRule.BUCKET, "aws", rf"{_HOST}s3(?:[.-]{_PART})?\.amazonaws\.com\b{_PATH}"),
    (LintRule.BUCKET, "gcp", rf"\bgc?s://{_PART}"),
    (LintRule.BUCKET, "gcp", rf"{_HOST}storage\.(?:googleapis|cloud\.google)\.com\b{_PATH}"),
    (LintRule.BUCKET, "azure", rf"{_HOST}(?:blob|dfs|file)\.core\.windows\.net\b{_PATH}"),
    (LintRule.BUCKET, "azure", rf"\b(?:az|azblob|abfss?|wasbs?)://{_PART}"),
    (LintRule.METADATA, "aws", rf"(?:{_METADATA}|\binstance-data)/(?:latest|20\d\d-)"),
    (LintRule.METADATA, "aws", r"\bfd00:ec2::254\b|\b169\.254\.170\.23?\b"),
    (LintRule.METADATA, "gcp", rf"(?:{_METADATA}|\bmetadata)/computeMetadata"),
    (LintRule.METADATA, "gcp", r"\bmetadata\.(?:google\.internal|goog)\b|\bfd20:ce::254\b"),
    (LintRule.METADATA, "azure", rf"{_METADATA}/metadata|\b168\.63\.129\.16\b"),
    (LintRule.METADATA, None, _METADATA),
    (None, None, r"\barn:aws[\w-]*:[\w-]+:[\w-]+:"),  # a resource's name, the same everywhere
    (
        LintRule.REGION,
        "aws",
        _region(rf"(?:us|eu|ap|sa|ca|me|af|il|mx|cn)(?:-gov)?-(?:{_COMPASS})-\d[a-f]?"),
    ),
    (
        LintRule.REGION,
        "gcp",
        _region(
            "(?:us|europe|asia|australia|(?:north|south)america|me|africa)"
            rf"-(?:{_COMPASS})\d\d?(?:-[a-f])?"
        ),
    ),
    (
        LintRule.REGION,
        "azure",
        _region(
            rf"(?:{_COMPASS})(?:central)?(?:us[23]?|europe|asia|india)"
            rf"|(?:{_AZURE_LANDS})(?:{_COMPASS})(?:central)?"
        ),
    ),
]
_PATTERNS = [(rule, cloud, re.compile(source)) for rule, cloud, source in _SOURCES]
_ANY_CLUE = re.compile(
    r"://|ecr|cr\.|pkg\.dev|amazonaws|storage\.|core\.win|metadata|instance-data|16[89]\.|::254"
    rf"|{_COMPASS}"
)
_VARIABLE = re.compile(rf"{EXPRESSION.pattern}|\$\{{\w+\}}", re.DOTALL)
_LITERAL = re.compile(r"(?P<test>(?:[=!]=|(?:contains|sWith)\([^(),]{0,200},)\s*)?'[^']*'")
_PUBLIC_IMAGES = re.compile(r"gcr\.io/(?:distroless|kaniko-project|oss-fuzz-base)/")


def addresses(text: str) -> Iterator[tuple[int, Tie]]:
    """Yields each cloud address in the text, with its offset."""
    if not _ANY_CLUE.search(text):
        return
    # A variable is part of the name around it, whatever spaces and braces it is written with.
    yield from _search(_VARIABLE.sub(lambda match: "$" * len(match[0]), text), text, 0)
    for expression in EXPRESSION.finditer(text):
        for literal in _LITERAL.finditer(expression[0]):
            if not literal["test"]:
                yield from _search(literal[0], literal[0], expression.start() + literal.start())


def _search(masked: str, text: str, base: int) -> Iterator[tuple[int, Tie]]:
    taken: set[int] = set()
    for rule, cloud, pattern in _PATTERNS:
        for match in pattern.finditer(masked):
            if taken.isdisjoint(span := range(*match.span())):
                taken.update(span)
                if rule and not _PUBLIC_IMAGES.match(match[0]):
                    subject = " ".join(text[span.start : span.stop].split())
                    yield base + span.start, Tie(rule, cloud, subject)
