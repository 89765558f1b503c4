"""Runner templates in the status report, and the warnings about those that are bad or obsolete."""

from collections.abc import Iterator

from autoscaler.api.pools import TemplateEvidence, TemplateReport
from autoscaler.model.rollouts import Rollout, RunnerCounts
from autoscaler.rollouts.trial_runners import is_retried_hourly
from autoscaler.scheduling import Snapshot
from autoscaler.service.reports.messages import timestamp


def evidence_report(evidence: RunnerCounts) -> TemplateEvidence:
    return TemplateEvidence(
        started=evidence.started,
        failed_starts=evidence.failed_starts,
        jobs=evidence.jobs,
        lost_jobs=evidence.lost_jobs,
    )


def template_report(rollout: Rollout | None) -> TemplateReport | None:
    if rollout is None:
        return None
    return TemplateReport(
        image=rollout.current.image,
        since=timestamp(rollout.current.since),
        evidence=evidence_report(rollout.current.evidence),
        problem=rollout.blame.reason if rollout.blame else None,
        gone_back=rollout.gone_back,
        image_in_use=rollout.in_use.image,
    )


def obsolete_warning(snapshot: Snapshot, pool: str) -> str:
    """Name the images that clusters use, which need not be the fleet file's."""
    spec = snapshot.fleet.pools[pool]
    trials = (rollout.in_use for (_, of), rollout in snapshot.rollouts.items() if of == pool)
    images = " and ".join(sorted({t.image for t in trials if t.obsolete})) or spec.image
    fix = "Update its image"
    if spec.follows_releases:
        fix = f"If 'doctor' cannot look up the newest release, set pools.{pool}.image"
    return f"pool {pool}: GitHub refuses the runner in {images} as obsolete. {fix}"


def drift_warnings(snapshot: Snapshot) -> Iterator[str]:
    """Give one warning for each pool, however many clusters its template has reached."""
    drifted: dict[str, dict[str, Rollout]] = {}
    for (cluster, pool), rollout in snapshot.rollouts.items():
        if rollout.gone_back:
            drifted.setdefault(pool, {})[cluster] = rollout
    for pool, rollouts in drifted.items():
        first, rollout = min(rollouts.items())
        more = f" and {len(rollouts) - 1} more" if len(rollouts) > 1 else ""
        assert rollout.blame
        fix = f"Mend or revert the change, or run 'autoscaler pool retry {pool}'"
        follows = snapshot.fleet.pools[pool].follows_releases
        if follows and is_retried_hourly(rollout, follows=True):
            fix = "It is tried again every hour, with one runner"
        yield (
            f"pool {pool} has drifted from its template on {first}{more}: runners are made from "
            f"the last good one ({rollout.in_use.image}), since {rollout.blame.reason}. {fix}"
        )
