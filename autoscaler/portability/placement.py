"""Works out which of a fleet's pools and clusters can run each workflow job."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from autoscaler.errors import nearest
from autoscaler.fleet import Fleet
from autoscaler.portability.findings import LintFinding, Place, finding
from autoscaler.portability.jobs import LintedJob
from autoscaler.portability.labels import Request
from autoscaler.portability.rules import ADVICE, LintRule

Status = Literal["served", "unserved", "hosted", "other", "unknown", "elsewhere"]
_BINDING = (LintRule.METADATA, LintRule.NODE_CREDENTIALS)


@dataclass(frozen=True)
class JobPlacement:
    """The pools and clusters that can run those legs of a job that ask for the same runner."""

    job: str
    place: Place
    request: Request
    status: Status
    pools: tuple[str, ...] = ()
    clusters: tuple[str, ...] = ()
    unsuitable: tuple[str, ...] = ()
    """Clusters that offer its pools, and so may get the job, but are in the wrong cloud."""
    root: str = "."


def placements(
    fleet: Fleet, job: LintedJob, findings: Iterable[LintFinding], other_runners: Sequence[str]
) -> Iterator[JobPlacement]:
    """Yields where a job can run. `other_runners` are globs for labels served outside the fleet."""
    if job.requests is None:
        yield JobPlacement(job.name, job.place, Request(()), "elsewhere")
    needed = {found.cloud for found in findings if found.rule in _BINDING and found.cloud}
    for request in job.requests or ():
        pools = _pools(fleet, request)
        offering = sorted({cluster for pool in pools for cluster in fleet.terms[pool]})
        suited = tuple(name for name in offering if needed <= {fleet.clusters[name].provider})
        others = tuple(name for name in offering if name not in suited)
        status = "served" if offering else _status_outside(request, other_runners)
        yield JobPlacement(job.name, job.place, request, status, pools, suited, others)


def label_findings(fleet: Fleet, placed: Iterable[JobPlacement]) -> Iterator[LintFinding]:
    for one in placed:
        if one.status == "unknown":
            message = f"the labels of '{one.job}' are unknown until it runs"
            yield finding(LintRule.UNKNOWN_LABEL, one.place, message)
        elif one.status == "unserved":
            message, fix = f"no pool serves '{one.request}'", _fix(fleet, one)
            yield finding(LintRule.UNSERVED_LABEL, one.place, message, fix, str(one.request))


def _status_outside(request: Request, other_runners: Sequence[str]) -> Status:
    if request.is_unknown:
        return "unknown"
    if request.is_hosted:
        return "hosted"
    names = [name.casefold() for name in (*request.labels, request.group) if name]
    known = any(fnmatchcase(name, glob.casefold()) for name in names for glob in other_runners)
    return "other" if known else "unserved"


def _pools(fleet: Fleet, request: Request) -> tuple[str, ...]:
    if request.group is None:
        return tuple(fleet.pools_serving(request.labels))
    pools = fleet.pools_serving(request.labels) if request.labels else fleet.pools
    group = request.group.casefold()
    return tuple(p for p in pools if fleet.scale_set_of(p).runner_group.casefold() == group)


def _fix(fleet: Fleet, one: JobPlacement) -> str:
    if one.pools:
        return f"Have a cluster offer '{one.pools[0]}'."
    labels = one.request.labels
    if one.request.group and (not labels or fleet.pools_serving(labels)):
        return "Name the pool's runner group, or none."
    unserved = [label for label in labels if not fleet.pools_serving([label])]
    rest = [label for label in labels if label not in unserved]
    if unserved and fleet.pools_serving(rest):
        return f"Remove '{', '.join(unserved)}', or add it to the pool's 'labels'."
    known = (label for pool in fleet.pools for label in fleet.labels_of(pool))
    guess = nearest(unserved[-1], known) if unserved else None
    return (f"Did you mean '{guess}'? " if guess else "") + ADVICE[LintRule.UNSERVED_LABEL].fix
