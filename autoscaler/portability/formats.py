"""Formats a lint report for programs: as JSON, SARIF 2.1.0 or GitHub annotations."""

import os
from collections import Counter
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from autoscaler import __version__
from autoscaler.portability.findings import LintFinding
from autoscaler.portability.placement import JobPlacement
from autoscaler.portability.rules import ADVICE, WORST_FIRST, LintRule
from autoscaler.portability.run import LintReport

_SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
_IN_SARIF = str.maketrans({"{": "{{", "}": "}}"})  # or they are placeholders


def path_of(item: LintFinding | JobPlacement) -> str:
    return str(PurePath(item.root, item.place.file))


def counts(report: LintReport) -> dict[str, int]:
    found = Counter(found.severity for found in report.findings)
    return {severity: found[severity] for severity in WORST_FIRST}


def as_json(report: LintReport) -> dict[str, Any]:
    findings = [
        {
            "rule": found.rule,
            "severity": found.severity,
            "file": path_of(found),
            "line": found.place.line,
            "message": found.message,
            "fix": found.fix,
            "cloud": found.cloud,
            "jobs": found.jobs,
            "fingerprint": found.fingerprint,
        }
        for found in report.findings
    ]
    jobs = [
        {
            "job": one.job,
            "file": path_of(one),
            "line": one.place.line,
            "labels": one.request.labels,
            "group": one.request.group,
            "status": one.status,
            "pools": one.pools,
            "clusters": one.clusters,
            "unsuitable": one.unsuitable,
        }
        for one in report.placements
    ]
    accepted = {"suppressed": report.suppressed, "baselined": report.baselined}
    totals = counts(report) | accepted
    return {"files": report.files, "counts": totals, "findings": findings, "jobs": jobs}


def as_sarif(report: LintReport) -> dict[str, Any]:
    rules = [
        {
            "id": rule,
            "shortDescription": {"text": f"{ADVICE[rule].summary}."},
            "fullDescription": {"text": f"{ADVICE[rule].summary}. {ADVICE[rule].fix}"},
            "help": {"text": ADVICE[rule].fix},
            "defaultConfiguration": {"level": ADVICE[rule].severity},
        }
        for rule in LintRule
    ]
    driver = {"name": "autoscaler lint", "version": __version__, "rules": rules}
    run = {"tool": {"driver": driver}, "results": list(map(_result, report.findings))}
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(found: LintFinding) -> dict[str, Any]:
    location = {
        "artifactLocation": {"uri": quote(os.fsencode(found.place.file)), "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": found.place.line},
    }
    no_links = f"{found.message}. {found.fix}".replace("](", "] (")
    return {
        "ruleId": found.rule,
        "ruleIndex": list(LintRule).index(found.rule),
        "level": found.severity,
        "message": {"text": no_links.translate(_IN_SARIF)},
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"autoscaler/v1": found.fingerprint},
    }


def annotation(found: LintFinding) -> str:
    level = "notice" if found.severity == "note" else found.severity
    where = f"file={found.place.file.translate(_IN_PROPERTY)},line={found.place.line}"
    message = f"{found.message}. {found.fix}".translate(_IN_MESSAGE)
    return f"::{level} {where},title={found.rule}::{message}"
