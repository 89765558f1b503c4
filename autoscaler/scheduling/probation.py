"""The limits on a donated cluster that is not yet qualified or is still on probation."""

from collections.abc import Callable, Mapping

from autoscaler.model.onboarding import Stage, machine_type
from autoscaler.scheduling.quotas import admits_none
from autoscaler.scheduling.reasons import Reason
from autoscaler.scheduling.snapshot import Snapshot

Runners = Mapping[tuple[str, str], int]
"""By cluster and pool."""


def onboarding_reason(snapshot: Snapshot, cluster: str, pool: str) -> Reason | None:
    admission = snapshot.restrictions.admissions.get(cluster)
    if admission is None or snapshot.observing:  # an observer shows the fleet as it is meant to be
        return None
    if admission.stage is Stage.REVOKED:
        return Reason.REVOKED
    if admission.impostor:
        return Reason.IDENTITY_CHANGED
    types = admission.machine_types
    if types is not None and machine_type(snapshot.fleet, cluster, pool) not in types:
        return Reason.UNQUALIFIED
    return None


def on_probation(snapshot: Snapshot, cluster: str) -> bool:
    admission = snapshot.restrictions.admissions.get(cluster)
    return admission is not None and admission.stage is Stage.PROBATION


def has_its_share(
    snapshot: Snapshot, cluster: str, pool: str, runners: Runners, usable: Callable[[str], bool]
) -> bool:
    """For one on probation. Where no proven cluster could run the pool, jobs would only wait."""
    offers = snapshot.fleet.terms[pool]
    proven = (other for other in offers if usable(other) and not on_probation(snapshot, other))
    if all(admits_none(snapshot, other, pool) for other in proven):
        return False
    with_one_more = 1 + sum(runners.get((other, pool), 0) for other in offers)
    most = max(int(snapshot.fleet.probation.share * with_one_more), 1)
    return runners.get((cluster, pool), 0) >= most
