"""A runner's stay on a node, and how it ended."""

import re
from dataclasses import dataclass, fields
from enum import StrEnum
from functools import lru_cache

_WORD = re.compile(r"[^\W\d]\w*")


class Ending(StrEnum):
    """The values are public."""

    PASSED = "passed"
    FAILED = "failed"
    LOST = "lost"
    NOT_STARTED = "not_started"


@dataclass(frozen=True, slots=True, eq=False)
class Work:
    cluster: str
    node: str
    pool: str
    began: float
    template: str | None = None
    repository: str = ""
    workflow: str = ""
    name: str = ""
    branch: str = ""
    """See `line_of`. Empty if no webhook has named it."""
    commit: str = ""
    """Or its run, if no webhook has named the commit."""
    job_id: int | None = None
    url: str | None = None
    owned: bool = False
    """Whether its cluster is the project's own, and so may testify against another's nodes."""

    @property
    def job(self) -> tuple[str, str, str]:
        return self.repository, self.workflow, self.name

    @property
    def suite(self) -> tuple[str, str]:
        """What the jobs of one matrix have in common."""
        return self.workflow, self.name.partition(" (")[0]

    @property
    def traits(self) -> frozenset[str]:
        """Its pool, each word of its name, such as `cuda`, and all its matrix's values as one."""
        return _traits(self.pool, self.workflow, self.name)

    def end(self, ending: Ending, now: float, detail: str | None = None) -> "Outcome":
        known = (getattr(self, name) for name in _FIELDS)
        return Outcome(*known, ending=ending, ended=now, detail=detail)


_FIELDS = [field.name for field in fields(Work)]


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Outcome(Work):
    ending: Ending
    ended: float
    detail: str | None = None

    @property
    def seconds(self) -> float:
        return self.ended - self.began

    @property
    def has_result(self) -> bool:
        return self.ending is Ending.PASSED or self.ending is Ending.FAILED


@lru_cache(maxsize=4096)
def _traits(pool: str, workflow: str, name: str) -> frozenset[str]:
    _, bracket, values = name.partition(" (")
    return frozenset([f"pool {pool}", bracket + values, *_WORD.findall(f"{workflow} {name}")])


def line_of(branch: str) -> str:
    """A merge queue's branches are one line, since each holds the commits of those before it."""
    return branch.rpartition("/")[0] if branch.startswith("gh-readonly-queue/") else branch
