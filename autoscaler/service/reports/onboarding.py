"""A cluster's admission in the admin API, and the warnings about it."""

from collections.abc import Iterator

from autoscaler.api.onboarding import Admission, IdentityReport, Probation
from autoscaler.model.onboarding import Stage, machine_type
from autoscaler.onboarding.stages import newcomer, trial_so_far
from autoscaler.scheduling import Snapshot
from autoscaler.service.controllers.onboarding import totals_of
from autoscaler.service.reports.messages import timestamp


def admission_report(snapshot: Snapshot, name: str) -> Admission:
    admission = snapshot.restrictions.admissions.get(name) or newcomer(0, donated=False)
    seen = snapshot.view(name).identity
    probation = None
    if admission.stage is Stage.PROBATION:
        trial = trial_so_far(admission, totals_of(name, snapshot.results))
        probation = Probation(jobs=sum(trial.values()), needed=snapshot.fleet.probation.jobs)
    return Admission(
        trust=snapshot.fleet.clusters[name].trust,
        stage=admission.stage,
        since=timestamp(admission.since or None),
        note=admission.note or None,
        probation=probation,
        unqualified_pools=unqualified_pools(snapshot, name),
        identity_changed=admission.impostor is not None,
        pinned=IdentityReport(ca=admission.pinned.ca, uid=admission.pinned.uid),
        seen=IdentityReport(ca=seen.ca, uid=seen.uid) if seen else None,
    )


def unqualified_pools(snapshot: Snapshot, name: str) -> list[str]:
    admission, fleet = snapshot.restrictions.admissions.get(name), snapshot.fleet
    if admission is None or (types := admission.machine_types) is None:
        return []
    return [p for p in fleet.clusters[name].pools if machine_type(fleet, name, p) not in types]


def admission_warnings(snapshot: Snapshot) -> Iterator[str]:
    for name, admission in snapshot.restrictions.admissions.items():
        if admission.impostor:
            yield (
                f"cluster {name} is not the one that was admitted, so it gets no runners. "
                f"Ask its owner why, then run 'autoscaler cluster accept {name}' or revoke it"
            )
        elif not snapshot.observing and (pools := unqualified_pools(snapshot, name)):
            more = f" and {len(pools) - 1} more" if len(pools) > 1 else ""
            yield f"cluster {name} runs no {pools[0]}{more} until it passes 'cluster qualify'"
