"""The records that the fault detector compares: a runner's work on a node, and its outcome."""

from dataclasses import dataclass, fields
from enum import StrEnum


class Ending(StrEnum):
    """How a runner's work ended. The values appear in the admin API."""

    PASSED = "passed"
    FAILED = "failed"
    LOST = "lost"
    NOT_STARTED = "not_started"


@dataclass(frozen=True, slots=True, eq=False)
class Work:
    """One runner on one node, with its job if it has started one."""

    cluster: str
    node: str
    pool: str
    began: float
    template: str | None = None
    repository: str = ""
    workflow: str = ""
    name: str = ""
    branch: str = ""
    """The `logical_branch`, or empty if no webhook has named it."""
    commit: str = ""
    """The commit, or the workflow run if no webhook has named the commit."""
    job_id: int | None = None
    url: str | None = None
    owned: bool = False
    """Whether its cluster is the project's own, and so may count against other clusters' nodes."""

    @property
    def suite(self) -> tuple[str, str]:
        """What the jobs of one matrix have in common."""
        return self.workflow, self.name.partition(" (")[0]

    def end(self, ending: Ending, now: float, detail: str | None = None) -> "Outcome":
        known = (getattr(self, name) for name in _FIELDS)
        return Outcome(*known, ending=ending, ended=now, detail=detail)


_FIELDS = [field.name for field in fields(Work)]


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Outcome(Work):
    """Work that has ended."""

    ending: Ending
    ended: float
    detail: str | None = None

    @property
    def seconds(self) -> float:
        return self.ended - self.began

    @property
    def has_result(self) -> bool:
        return self.ending is Ending.PASSED or self.ending is Ending.FAILED


def logical_branch(branch: str) -> str:
    """Gives a merge queue's branches one name, since each holds the commits of those before it."""
    return branch.rpartition("/")[0] if branch.startswith("gh-readonly-queue/") else branch
