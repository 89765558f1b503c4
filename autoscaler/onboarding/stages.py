"""How a cluster is let in, step by step, and shut out again."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from autoscaler.fleet import Fleet
from autoscaler.model.jobs import Result
from autoscaler.model.onboarding import Identity, Onboarding, Stage, machine_type

Totals = Mapping[Result, int]
"""Of all the jobs that a cluster has ever run."""

_MAX_LOST = 0.05
_LEAST_SUCCEEDING = 0.5


def newcomer(now: float, *, donated: bool) -> Onboarding:
    if donated:
        return Onboarding(Stage.UNQUALIFIED, now, machine_types=frozenset())
    return Onboarding(Stage.ADMITTED, now)


def in_good_standing(fleet: Fleet, cluster: str, now: float) -> Onboarding:
    """For a donated cluster that is taken on trust, with all that it offers today."""
    types = (machine_type(fleet, cluster, pool) for pool in fleet.clusters[cluster].pools)
    return Onboarding(Stage.ADMITTED, now, machine_types=frozenset(types))


def under_trust(admission: Onboarding, now: float, *, donated: bool) -> Onboarding:
    """After the fleet file has changed its mind about whose cluster this is."""
    if admission.stage is Stage.REVOKED or donated == (admission.machine_types is not None):
        return admission
    return _keeping_identity(newcomer(now, donated=donated), admission)


def differs(pinned: Identity, seen: Identity) -> bool:
    """Hiding a part that was pinned counts, or an impostor would only have to hide it."""
    return pinned.ca not in (None, seen.ca) or pinned.uid not in (None, seen.uid)


def after_seeing(admission: Onboarding, seen: Identity) -> Onboarding:
    if admission.stage is Stage.REVOKED:
        return admission
    if differs(admission.pinned, seen):
        return replace(admission, impostor=seen)
    return admission if admission.impostor else replace(admission, pinned=seen)


def joined(
    before: Onboarding | None, identity: Identity, now: float, *, donated: bool
) -> Onboarding:
    """A fresh credential for the same cluster costs it nothing."""
    if before and before.stage is not Stage.REVOKED:
        return after_seeing(before, identity)
    revoked_at = before.revoked_at if before else None
    return replace(newcomer(now, donated=donated), pinned=identity, revoked_at=revoked_at)


def accepted(admission: Onboarding, identity: Identity, now: float, *, donated: bool) -> Onboarding:
    """A new CA is a rotation. A new kube-system is another cluster, which starts afresh."""
    if admission.pinned.uid != identity.uid:
        admission = _keeping_identity(newcomer(now, donated=donated), admission)
    return replace(admission, pinned=identity, impostor=None)


def revoked(before: Onboarding | None, reason: str, now: float) -> Onboarding:
    pinned = before.pinned if before else Identity()
    return Onboarding(Stage.REVOKED, now, pinned, note=reason, revoked_at=now)


def after_qualifying(
    admission: Onboarding,
    tried: Collection[str],
    failed: Collection[str],
    totals: Totals,
    now: float,
) -> Onboarding:
    """`tried` are machine types, and `failed` checks. An owned cluster is only ever advised."""
    note = f"it failed {', '.join(failed)}" if failed else ""
    if (types := admission.machine_types) is None:
        return replace(admission, note=note)
    types = types.difference(tried) if failed else types.union(tried)
    admission = replace(admission, machine_types=types, note=note)
    if types and admission.stage is Stage.UNQUALIFIED:
        return replace(admission, stage=Stage.PROBATION, since=now, results_before=dict(totals))
    return admission


def trial_so_far(admission: Onboarding, totals: Totals) -> dict[Result, int]:
    judged = (Result.SUCCESS, Result.FAILURE, Result.INFRASTRUCTURE)
    return {r: totals.get(r, 0) - admission.results_before.get(r, 0) for r in judged}


def after_jobs(admission: Onboarding, totals: Totals, enough: int, now: float) -> Onboarding:
    """For one on probation, which begins again until it goes well."""
    trial = trial_so_far(admission, totals)
    if min(trial.values()) < 0:  # the books were lost, or restored from before
        return replace(admission, results_before=dict(totals))
    if (jobs := sum(trial.values())) < enough:
        return admission
    lost, succeeded = trial[Result.INFRASTRUCTURE], trial[Result.SUCCESS]
    if not enough or (lost <= _MAX_LOST * jobs and succeeded >= _LEAST_SUCCEEDING * jobs):
        return replace(admission, stage=Stage.ADMITTED, since=now, results_before={}, note="")
    note = f"probation began again: of {jobs} jobs, {succeeded} succeeded and it lost {lost}"
    return replace(admission, results_before=dict(totals), note=note)


def _keeping_identity(fresh: Onboarding, old: Onboarding) -> Onboarding:
    return replace(fresh, pinned=old.pinned, impostor=old.impostor, revoked_at=old.revoked_at)
