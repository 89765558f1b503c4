"""Reads and writes a baseline: a repository's known findings, so that only new ones fail."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from autoscaler.errors import UserError
from autoscaler.fleet.source import saved_text
from autoscaler.portability.findings import LintFinding


class _Entry(BaseModel):
    file: str
    rule: str
    fingerprint: str


class _Baseline(BaseModel):
    version: Literal[1]
    findings: list[_Entry]


def fingerprinted(findings: Iterable[LintFinding]) -> Iterator[LintFinding]:
    """Fingerprints findings by content and count, and not by line, so that lines may move."""
    seen = Counter[str]()
    for found in findings:
        # The severity is included: a note that becomes a warning has lost its login, which is new.
        identity = json.dumps([found.place.file, found.rule, found.severity, found.subject])
        seen[identity] += 1
        digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
        yield replace(found, fingerprint=f"{digest}:{seen[identity]}")


def read_baseline(path: Path) -> set[str]:
    fix = "Write it with --write-baseline."
    try:
        baseline = _Baseline.model_validate_json(saved_text(path.read_bytes()))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}. {fix}") from None
    except ValueError:
        raise UserError(f"{path} is not a baseline. {fix}") from None
    return {entry.fingerprint for entry in baseline.findings}


def write_baseline(path: Path, findings: Iterable[LintFinding]) -> None:
    """Writes one finding to a line, sorted, so that the file diffs and merges well."""
    entries = sorted(
        json.dumps({"file": f.place.file, "rule": f.rule, "fingerprint": f.fingerprint})
        for f in findings
    )
    try:
        if path.is_file() and path.stat().st_size:
            _refuse_to_replace_another_file(path)
        path.write_text('{"version": 1, "findings": [\n' + ",\n".join(entries) + "\n]}\n")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}. Name another file.") from None


def _refuse_to_replace_another_file(path: Path) -> None:
    """Keeps `--write-baseline ci.yml other.yml` from overwriting a workflow.

    The test is loose, so that a baseline with a merge conflict can be replaced.
    """
    if b'"findings"' not in path.read_bytes():
        raise UserError(f"{path} exists and is not a baseline. Name another file.")
