"""Describes a node's failures or faults in words that its owner can act on."""

from collections.abc import Sequence

from autoscaler.health.assessment import Assessment
from autoscaler.health.work import Ending, Outcome
from autoscaler.model.quarantine import Cause, Diagnosis, Evidence

MAX_EVIDENCE = 10
MAX_TEXT_LENGTH = 300


def diagnose_failures(assessment: Assessment) -> Diagnosis:
    failures = assessment.failures
    what = "runners" if any(o.ending is Ending.NOT_STARTED for o, _ in failures) else "jobs"
    total = len(failures) + assessment.passes
    summary = f"{len(failures)} of its last {total} {what} failed, which {_conclusion(assessment)}"
    counted = [(outcome, chance) for outcome, chance in failures if chance < 1]
    evidence = tuple(_evidence(*failure) for failure in counted[-MAX_EVIDENCE:])
    return Diagnosis(Cause.FAILURES, summary, evidence, failures[-1][0].pool)


def diagnose_faults(faults: Sequence[Evidence], pool: str | None) -> Diagnosis:
    return Diagnosis(Cause.FAULT, faults[0].what[:MAX_TEXT_LENGTH], tuple(faults), pool)


def _conclusion(assessment: Assessment) -> str:
    if assessment.is_bad:
        return "is unlikely on a healthy node"
    return "may be an outage" if assessment.weight >= 1 else "may still be chance"


def _evidence(outcome: Outcome, chance: float) -> Evidence:
    job = f"{outcome.name or 'a job'} in {outcome.repository} at {outcome.commit[:12]}"
    subject = f"a runner of {outcome.pool}" if outcome.ending is Ending.NOT_STARTED else job
    what = ": ".join(filter(None, (subject[:MAX_TEXT_LENGTH], outcome.detail)))
    return Evidence(outcome.ended, outcome.ending, what, outcome.job_id, outcome.url, chance)
