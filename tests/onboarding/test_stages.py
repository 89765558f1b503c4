"""A cluster's transitions between onboarding stages."""

import pytest

from autoscaler.model.jobs import Result
from autoscaler.model.onboarding import Identity, Stage
from autoscaler.onboarding import stages as rules

KNOWN = Identity("ca", "uid")
JOINED = rules.joined(None, KNOWN, 1, donated=True)
BEFORE = {Result.SUCCESS: 7, Result.INFRASTRUCTURE: 90}
ON_PROBATION = rules.after_qualifying(JOINED, ["default"], [], BEFORE, 2)


def after(success=0, failure=0, lost=0, cancelled=0, enough=40):
    totals = {Result.SUCCESS: 7 + success, Result.INFRASTRUCTURE: 90 + lost}
    totals |= {Result.FAILURE: failure, Result.CANCELLED: cancelled}
    return rules.after_jobs(ON_PROBATION, totals, enough, 3)


def test_only_a_pass_begins_probation():
    failed = rules.after_qualifying(JOINED, ["default"], ["gpus"], {}, 2)

    assert (failed.stage, failed.machine_types) == (Stage.UNQUALIFIED, set())
    assert (ON_PROBATION.stage, ON_PROBATION.machine_types) == (Stage.PROBATION, {"default"})


def test_a_later_failure_bars_only_the_types_that_were_tried():
    both = rules.after_qualifying(after(40), ["a100"], [], {}, 4)

    failed = rules.after_qualifying(both, ["a100"], ["gpus"], {}, 5)

    assert (failed.stage, failed.machine_types) == (Stage.ADMITTED, {"default"})


def test_an_owned_cluster_is_never_barred_by_a_failure():
    owned = rules.joined(None, KNOWN, 1, donated=False)

    failed = rules.after_qualifying(owned, ["default"], ["gpus"], {}, 2)

    assert (failed.stage, failed.machine_types) == (Stage.ADMITTED, None)


@pytest.mark.parametrize(
    ("jobs", "stage", "again"),
    [
        ({"success": 39, "cancelled": 50}, Stage.PROBATION, False),
        ({"success": 20, "failure": 18, "lost": 2}, Stage.ADMITTED, False),
        ({"success": 37, "lost": 3}, Stage.PROBATION, True),
        ({"success": 19, "failure": 21}, Stage.PROBATION, True),
        ({"enough": 0}, Stage.ADMITTED, False),
    ],
)
def test_probation_is_judged_by_its_own_jobs(jobs, stage, again):
    admission = after(**jobs)

    assert (admission.stage, "began again" in admission.note) == (stage, again)


def test_a_loss_of_data_begins_the_count_again():
    admission = rules.after_jobs(ON_PROBATION, {Result.SUCCESS: 500}, 40, 3)

    assert (admission.stage, admission.results_before) == (Stage.PROBATION, {Result.SUCCESS: 500})


@pytest.mark.parametrize(
    "seen", [Identity("other", "uid"), Identity("ca", "other"), Identity("ca"), Identity(uid="uid")]
)
def test_a_change_stands_even_after_the_old_identity_returns(seen):
    admission = rules.after_seeing(rules.after_seeing(ON_PROBATION, seen), KNOWN)

    assert (admission.pinned, admission.impostor) == (KNOWN, seen)


def test_a_part_is_pinned_once_it_can_be_read():
    half = rules.joined(None, Identity("ca"), 1, donated=True)

    assert rules.after_seeing(half, KNOWN) == JOINED


@pytest.mark.parametrize(
    ("seen", "stage"),
    [(Identity("new", "uid"), Stage.PROBATION), (Identity("ca", "new"), Stage.UNQUALIFIED)],
)
def test_only_another_kube_system_must_qualify_again(seen, stage):
    admission = rules.accepted(rules.after_seeing(ON_PROBATION, seen), seen, 3, donated=True)

    assert (admission.stage, admission.pinned, admission.is_shut_out) == (stage, seen, False)


def test_joining_again_is_no_way_round_the_pin():
    assert rules.joined(ON_PROBATION, KNOWN, 3, donated=True) == ON_PROBATION
    assert rules.joined(ON_PROBATION, Identity("ca", "new"), 3, donated=True).is_shut_out


def test_tokens_from_before_a_revocation_stay_dead():
    revoked = rules.revoked(ON_PROBATION, "", 10)
    back = rules.joined(revoked, KNOWN, 20, donated=True)

    assert [a.honours(at) for a in (revoked, back) for at in (9, 21)] == [False, False, False, True]
    assert back.stage is Stage.UNQUALIFIED


def test_editing_trust_asks_for_a_qualification_and_undoes_no_revocation():
    owned, revoked = rules.joined(None, KNOWN, 1, donated=False), rules.revoked(JOINED, "", 2)

    assert rules.under_trust(owned, 1, donated=True) == JOINED
    assert rules.under_trust(JOINED, 1, donated=False) == owned
    assert {rules.under_trust(revoked, 3, donated=d).stage for d in (True, False)} == {"revoked"}
