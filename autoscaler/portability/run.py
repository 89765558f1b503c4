"""Runs the linter: reads each repository's jobs, and applies suppressions and the baseline."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from autoscaler.errors import UserError
from autoscaler.fleet import Fleet
from autoscaler.fleet.tree import Map
from autoscaler.portability.baseline import fingerprinted
from autoscaler.portability.document import Document
from autoscaler.portability.findings import LintFinding, Place
from autoscaler.portability.inputs import triggers
from autoscaler.portability.jobs import JobReader, LintedJob
from autoscaler.portability.judging import judge_alone, judge_workflow
from autoscaler.portability.placement import JobPlacement, label_findings, placements
from autoscaler.portability.repository import Checkout, gather
from autoscaler.portability.rules import WORST_FIRST, LintRule
from autoscaler.portability.scripts import SUFFIXES
from autoscaler.portability.services import service_findings
from autoscaler.portability.steps import StepReader
from autoscaler.portability.suppression import Suppressions


@dataclass
class LintReport:
    """The result of a lint run: its findings, where each job can run, and some counts."""

    findings: list[LintFinding] = field(default_factory=list)
    placements: list[JobPlacement] = field(default_factory=list)
    files: int = 0
    suppressed: int = 0
    baselined: int = 0

    @property
    def failing(self) -> list[LintFinding]:
        return [found for found in self.findings if found.severity != "note"]


def lint(
    paths: Sequence[Path],
    fleet: Fleet | None = None,
    baseline: Collection[str] = (),
    other_runners: Sequence[str] = (),
) -> LintReport:
    report = LintReport()
    for root, files in gather(paths).items():
        repository = Checkout(root)
        shown = os.path.relpath(root) if root.is_relative_to(Path.cwd()) else str(root)
        checked = _Check(repository, fleet, other_runners)
        checked.read(files)
        everything = _merged(checked.findings)
        kept = list(fingerprinted(f for f in everything if not checked.is_suppressed(f)))
        new = [replace(found, root=shown) for found in kept if found.fingerprint not in baseline]
        report.findings += new
        report.placements += [replace(one, root=shown) for one in checked.placements]
        report.files += len(repository.documents)
        report.suppressed += len(everything) - len(kept)
        report.baselined += len(kept) - len(new)
    if not report.files:
        raise UserError("no workflow or action was found. Name a repository's root.")
    return report


class _Check:
    """Lints one repository."""

    def __init__(
        self, repository: Checkout, fleet: Fleet | None, other_runners: Sequence[str]
    ) -> None:
        self.findings: list[LintFinding] = []
        self.placements: list[JobPlacement] = []
        self._repository, self._fleet, self._other_runners = repository, fleet, other_runners
        self._suppressions: dict[str, Suppressions] = {}

    def read(self, files: dict[str, bool]) -> None:
        """Lints the files. A called file is judged as part of its caller, which may
        have logged in.
        """
        steps = StepReader(self._repository)
        reader = JobReader(self._repository, steps)
        documents = [self._repository.read(file) for file in files]
        scripts = [document for document in documents if _is_script(document)]
        others = [document for document in documents if not _is_script(document)]
        workflows = {d: reader.jobs(d) for d in others if isinstance(d.data.get("jobs"), Map)}
        for document, jobs in workflows.items():
            # Other repositories may call it with other inputs, so all its steps count.
            only_called = set(triggers(document)) == {"workflow_call"}
            for job, found in judge_workflow(jobs):
                if not (only_called and document.file in reader.called):
                    found += self._place(job, found)
                self.findings += [replace(f, jobs=(f"{job.workflow}: {job.name}",)) for f in found]
        for document in others:
            if document not in workflows and not steps.has_read(document.file):
                self._read_alone(steps, document, required=files[document.file])
        for document in scripts:
            if not steps.has_read(document.file):
                self.findings += judge_alone(steps.script(document.file))
        for file, document in self._repository.documents.items():
            self.findings += [*document.problems, *self._suppressions_of(file).mistakes]

    def _read_alone(self, steps: StepReader, document: Document, required: bool) -> None:
        if isinstance(document.data.get("runs"), Map):
            self.findings += judge_alone(steps.action(document.file))
        elif required and not document.problems:
            fix = "A workflow has 'jobs', and an action has 'runs'."
            document.reject(1, "it is neither a workflow nor an action", fix)
        elif not document.problems:
            del self._repository.documents[document.file]

    def is_suppressed(self, found: LintFinding) -> bool:
        return self._suppressions_of(found.place.file).covers(found)

    def _suppressions_of(self, file: str) -> Suppressions:
        if file not in self._suppressions:
            document = self._repository.documents.get(file) or Document(file, b"")
            self._suppressions[file] = Suppressions(document)
        return self._suppressions[file]

    def _place(self, job: LintedJob, findings: list[LintFinding]) -> list[LintFinding]:
        if not self._fleet:
            return []
        binding = [found for found in findings if not self.is_suppressed(found)]
        placed = list(placements(self._fleet, job, binding, self._other_runners))
        self.placements += placed
        pools = sorted({pool for one in placed for pool in one.pools})
        return [
            *label_findings(self._fleet, placed),
            *service_findings(self._fleet, pools, job.containers),
        ]


def _is_script(document: Document) -> bool:
    return document.file.endswith(SUFFIXES) or document.text.startswith("#!/")


def _merged(findings: Iterable[LintFinding]) -> list[LintFinding]:
    """Merges findings that several jobs share into one, with the worst severity among them."""
    alike: dict[tuple[Place, LintRule, str], list[LintFinding]] = {}
    for found in findings:
        what = found.message if found.rule is LintRule.BAD_FILE else found.subject
        alike.setdefault((found.place, found.rule, what), []).append(found)
    merged = []
    for _, group in sorted(alike.items()):
        worst = min(group, key=lambda found: WORST_FIRST.index(found.severity))
        jobs = {job for found in group if found.severity == worst.severity for job in found.jobs}
        merged.append(replace(worst, jobs=tuple(sorted(jobs))))
    return merged
