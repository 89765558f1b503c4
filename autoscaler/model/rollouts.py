"""The templates that a cluster has had for a pool, and how their runners fared."""

import hashlib
import re
from dataclasses import dataclass
from typing import NamedTuple

from autoscaler.model.runners import RetireReason

Offer = tuple[str, str]
"""Cluster and pool."""

INVALID = "the cluster refuses it: "
"""How the reason begins when a template has failed its dry run."""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class Revision(NamedTuple):
    """A template as its cluster shows it."""

    id: str
    """A digest of `body`."""
    image: str
    shape: str
    """A digest of all but its images."""
    body: str
    """For the adapter, which can stamp a runner from it when the cluster no longer has it."""
    flaw: str | None = None

    def with_image(self, image: str) -> "Revision":
        """With another image wherever a whole string of the body is the runner's.

        That covers init containers, the hooks' variable, and the job's pod, which is nested JSON.
        """
        if image == self.image:
            return self
        body = re.sub(rf'(?<![^"]){re.escape(self.image)}(?![^"\\])', image, self.body)
        return self._replace(id=digest(body), image=image, body=body)


@dataclass(frozen=True, slots=True)
class RunnerCounts:
    """How many of a template's runners started, failed to start, or lost their jobs."""

    started: int = 0
    """Runners that took a job."""
    failed_starts: int = 0
    jobs: int = 0
    """Those that have ended."""
    lost_jobs: int = 0

    def __add__(self, other: "RunnerCounts") -> "RunnerCounts":
        return RunnerCounts(
            self.started + other.started,
            self.failed_starts + other.failed_starts,
            self.jobs + other.jobs,
            self.lost_jobs + other.lost_jobs,
        )


@dataclass(frozen=True, slots=True)
class TemplateRecord:
    """One template on one cluster."""

    id: str
    image: str
    shape: str
    since: float
    evidence: RunnerCounts = RunnerCounts()
    obsolete: bool = False
    """GitHub has refused its runner as too old."""
    refusals: int = 0
    """How many of its runners GitHub has refused since one last took a job."""

    @property
    def refused_once(self) -> bool:
        """During an outage, GitHub has been seen to refuse a current runner."""
        return self.obsolete and self.refusals <= 1


@dataclass(frozen=True, slots=True)
class TemplateFault:
    """What is held against the current template."""

    reason: str
    at: float
    fault: RetireReason | None = None
    """How its runners failed, if none ever took a job. That may yet prove the cluster's fault."""
    confirmed: bool = False
    """The last good one has worked since."""

    @property
    def is_of_a_dry_run(self) -> bool:
        return self.reason.startswith(INVALID)


@dataclass(frozen=True, slots=True)
class Rollout:
    """A pool's current template on one cluster, and the last one that worked there."""

    namespace: str
    current: TemplateRecord
    last_good: TemplateRecord | None = None
    blame: TemplateFault | None = None
    acquitted: bool = False
    """The current one was once blamed for what proved to be the cluster's fault."""

    @property
    def in_use(self) -> TemplateRecord:
        good = self.last_good
        return good if self.blame and good and not good.obsolete else self.current

    @property
    def gone_back(self) -> bool:
        return self.in_use is not self.current

    def image_of(self, template: str | None) -> str | None:
        trials = filter(None, (self.current, self.last_good))
        return next((trial.image for trial in trials if trial.id == template), None)
