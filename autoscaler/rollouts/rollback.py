"""Decides when to roll a new template back to the last one that worked.

A rollback also tells a bad template from a bad cluster: if the old template fails in the same way,
the cluster is at fault, and the new template is tried again.
"""

from collections.abc import Mapping
from dataclasses import replace

from autoscaler.model.money import SECONDS_PER_DAY
from autoscaler.model.rollouts import (
    INVALID,
    Revision,
    Rollout,
    RunnerCounts,
    TemplateFault,
    TemplateRecord,
)
from autoscaler.model.runners import RetireReason, Runner
from autoscaler.rollouts.evidence import comparisons

_MAX_CRASHES = 3  # any other fault is certain, or has lasted for minutes before it is reported
_TRIAL_JOBS, _TRIAL_SECONDS = 200, 7 * SECONDS_PER_DAY
_IMAGE_INDEPENDENT = (RetireReason.UNSCHEDULABLE, RetireReason.NO_POD)


def after_observation(
    rollout: Rollout | None, seen: Revision, namespace: str, now: float
) -> Rollout:
    trial = TemplateRecord(seen.id, seen.image, seen.shape, now)
    if rollout is None or rollout.namespace != namespace:  # there, an old one might not be safe
        rollout = Rollout(namespace, trial)
    elif seen.id != rollout.current.id:
        rollout = _succeeded_by(rollout, trial)
    if seen.flaw and not (rollout.blame or rollout.current.evidence.started or rollout.acquitted):
        return replace(
            rollout, blame=TemplateFault(INVALID + seen.flaw, now, RetireReason.REJECTED)
        )
    if not seen.flaw and rollout.blame and rollout.blame.is_of_a_dry_run:
        return replace(rollout, blame=None)
    return rollout


def _succeeded_by(rollout: Rollout, trial: TemplateRecord) -> Rollout:
    current, good = rollout.current, rollout.last_good
    if current.evidence.started and (current.obsolete or not rollout.blame):
        good = current
    if good and good.id == trial.id:  # the change was reverted, and its record stands
        return Rollout(rollout.namespace, good)
    return Rollout(rollout.namespace, trial, good)


def after_start(rollout: Rollout, runner: Runner) -> Rollout:
    rollout = _counting(rollout, runner, RunnerCounts(started=1))
    if image := rollout.image_of(runner.template):
        rollout = after_acceptance(rollout, image)
    if (failure := rollout.blame) is None or failure.fault is None:
        return rollout
    if runner.template == rollout.current.id:  # so it can work after all
        return replace(rollout, blame=None)
    confirmed = failure.confirmed or _is_control(rollout, runner)
    return replace(rollout, blame=replace(failure, confirmed=confirmed))


def after_job(rollout: Rollout, runner: Runner, now: float, *, lost: bool) -> Rollout:
    rollout = _counting(rollout, runner, RunnerCounts(jobs=1, lost_jobs=lost))
    return (
        _judge_failure_rates(rollout, now)
        if lost and runner.template == rollout.current.id
        else rollout
    )


def after_failed_start(
    rollout: Rollout, runner: Runner, fault: RetireReason, now: float
) -> Rollout:
    current, good, failure = rollout.current, rollout.last_good, rollout.blame
    if runner.template != current.id:
        if (
            failure
            and failure.fault is fault
            and not failure.confirmed
            and _is_control(rollout, runner)
        ):
            return replace(retried(rollout), acquitted=True)
    elif fault in _IMAGE_INDEPENDENT and (good is None or good.shape == current.shape):
        return rollout
    if fault is RetireReason.UNREGISTERED or (
        fault in _IMAGE_INDEPENDENT and _is_proven(rollout, runner)
    ):
        return rollout

    if fault is not RetireReason.OUTDATED:  # `after_refusal` counts those, until a job clears them
        rollout = _counting(rollout, runner, RunnerCounts(failed_starts=1))
    if runner.template != current.id or failure:
        return rollout
    if current.evidence.started:
        return rollout if fault is RetireReason.OUTDATED else _judge_failure_rates(rollout, now)
    if fault is RetireReason.FAILED and rollout.current.evidence.failed_starts < _MAX_CRASHES:
        return rollout
    cause = f"{fault}: {runner.detail}" if runner.detail else fault
    return replace(
        rollout, blame=TemplateFault(f"none of its runners has started ({cause})", now, fault)
    )


def after_refusal(rollout: Rollout, image: str) -> Rollout:
    """Records that GitHub has refused this image's runner as obsolete."""
    current, good = rollout.current, rollout.last_good
    if current.image == image:
        current = replace(current, obsolete=True, refusals=current.refusals + 1)
    # If the current image worked and has become obsolete, the one before it is obsolete too.
    if good and (good.image == image or (current.obsolete and current.evidence.started)):
        good = replace(good, obsolete=True)
    return replace(rollout, current=current, last_good=good)


def after_acceptance(rollout: Rollout, image: str) -> Rollout:
    """Records that this image's runner got a job, which shows that an earlier refusal was a
    mistake.
    """
    current, good = rollout.current, rollout.last_good
    mistaken = current.obsolete and current.image == image
    if good and good.obsolete and (good.image == image or mistaken):
        rollout = replace(rollout, last_good=replace(good, obsolete=False, refusals=0))
    if not mistaken:
        return rollout
    failure = (
        None if rollout.blame and rollout.blame.fault is RetireReason.OUTDATED else rollout.blame
    )
    return replace(rollout, current=replace(current, obsolete=False, refusals=0), blame=failure)


def judged_together(stage: Mapping[str, Rollout], now: float) -> dict[str, Rollout]:
    """Judges one image across a stage's clusters, which may each have too few failures to tell.

    If it is clearly worse, returns every cluster's rollout with the fault recorded. Left in use, it
    would be the next image's baseline, and hide the same defect there. A cluster where it never
    started is not counted, since that cluster may be at fault.
    """
    counted = [r for r in stage.values() if not (r.blame and r.blame.fault)]
    new = sum((r.current.evidence for r in counted), RunnerCounts())
    old = sum((r.last_good.evidence for r in counted if r.last_good), RunnerCounts())
    if len(counted) < 2 or not (worse := _clearly_worse(new, old)):
        return {}
    return {name: _with_fault(r, f"across its stage {worse}", now) for name, r in stage.items()}


def retried(rollout: Rollout, now: float | None = None) -> Rollout:
    """Returns the rollout with the current template's fault and counts cleared."""
    trial = rollout.current
    fresh = TemplateRecord(trial.id, trial.image, trial.shape, now or trial.since)
    return Rollout(rollout.namespace, fresh, rollout.last_good)


def _is_control(rollout: Rollout, runner: Runner) -> bool:
    placed_since = rollout.blame is not None and runner.placed_at >= rollout.blame.at
    return placed_since and rollout.gone_back and runner.template == rollout.in_use.id


def _is_proven(rollout: Rollout, runner: Runner) -> bool:
    """Whether the runner's template has worked here, so that a lack of nodes or quota is not its
    fault.
    """
    return runner.template != rollout.current.id or rollout.current.evidence.started > 0


def _counting(rollout: Rollout, runner: Runner, counts: RunnerCounts) -> Rollout:
    current, good = rollout.current, rollout.last_good
    if runner.template == current.id:
        return replace(rollout, current=replace(current, evidence=current.evidence + counts))
    if good and runner.template == good.id:
        return replace(rollout, last_good=replace(good, evidence=good.evidence + counts))
    return rollout


def _judge_failure_rates(rollout: Rollout, now: float) -> Rollout:
    good = rollout.last_good
    worse = good and _clearly_worse(rollout.current.evidence, good.evidence)
    return _with_fault(rollout, worse, now) if worse else rollout


def _clearly_worse(new: RunnerCounts, old: RunnerCounts) -> str | None:
    return next((str(c) for c in comparisons(new, old) if c.clearly_worse), None)


def _with_fault(rollout: Rollout, reason: str, now: float) -> Rollout:
    """Records a fault only while the template is new, or a bad day would restore one from months
    ago.
    """
    current = rollout.current
    settled = current.evidence.jobs > _TRIAL_JOBS or now - current.since > _TRIAL_SECONDS
    if rollout.last_good is None or settled or rollout.blame:
        return rollout
    return replace(rollout, blame=TemplateFault(reason, now))
