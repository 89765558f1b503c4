"""When a template is rolled back, and when it is tried again."""

from dataclasses import replace

import pytest

from autoscaler.model.rollouts import Revision
from autoscaler.model.runners import RetireReason
from autoscaler.rollouts import rollback
from autoscaler.rollouts.verification import verify
from tests.support.fleets import make_fleet, make_runner

RUNNER = make_runner(make_fleet(), "r")


class Offer:
    def __init__(self):
        self.rollout, self.now = None, 0

    def gets(self, image, shape="", namespace="ns"):
        seen = Revision(image + shape, image, shape, "")
        self.rollout = rollback.after_observation(self.rollout, seen, namespace, self.now)
        return self

    def runner(self):
        self.now += 1
        return replace(RUNNER, template=self.rollout.in_use.id, placed_at=self.now)

    def runs(self, count=1, *, lost=False):
        for _ in range(count):
            runner = self.runner()
            started = rollback.after_start(self.rollout, runner)
            self.rollout = rollback.after_job(started, runner, self.now, lost=lost)
        return self

    def fails(self, fault, count=1):
        for _ in range(count):
            image, runner = self.using, self.runner()
            self.rollout = rollback.after_failed_start(self.rollout, runner, fault, self.now)
            if fault is RetireReason.OUTDATED:
                self.rollout = rollback.after_refusal(self.rollout, image)
        return self

    @property
    def using(self):
        return self.rollout.in_use.image


@pytest.fixture
def offer():
    return Offer().gets("1").runs(100)


@pytest.mark.parametrize(
    ("fault", "count", "shape", "using"),
    [
        (RetireReason.IMAGE_PULL, 1, "", "1"),
        (RetireReason.OUTDATED, 1, "", "1"),
        (RetireReason.FAILED, 2, "", "2"),
        (RetireReason.FAILED, 3, "", "1"),
        (RetireReason.UNREGISTERED, 9, "", "2"),
        (RetireReason.UNSCHEDULABLE, 9, "", "2"),
        (RetireReason.UNSCHEDULABLE, 1, "other nodes", "1"),
    ],
)
def test_which_failures_are_a_new_templates(offer, fault, count, shape, using):
    assert offer.gets("2", shape).fails(fault, count).using == using


def test_it_is_retried_if_the_old_one_fails_alike_and_not_once_that_has_worked(offer):
    assert offer.gets("2").fails(RetireReason.IMAGE_PULL, 2).using == "2"
    assert offer.fails(RetireReason.IMAGE_PULL).runs().fails(RetireReason.IMAGE_PULL).using == "1"


def test_a_bad_template_never_becomes_the_last_good_one(offer):
    offer.gets("2").runs(4, lost=True)
    assert offer.using == "1"

    assert offer.gets("3").fails(RetireReason.IMAGE_PULL).using == "1"


def test_a_revert_takes_up_the_old_record(offer):
    rollout = offer.gets("2").fails(RetireReason.IMAGE_PULL).gets("1").rollout

    assert (rollout.blame, rollout.gone_back, rollout.current.evidence.jobs) == (None, False, 100)


def test_an_obsolete_one_is_never_gone_back_to(offer):
    aged = Offer().gets("0").runs().gets("1").runs().fails(RetireReason.OUTDATED)
    assert aged.using == "1"
    assert aged.gets("2").fails(RetireReason.IMAGE_PULL).using == "2"

    unseen = offer.gets("2").fails(RetireReason.IMAGE_PULL).fails(RetireReason.OUTDATED)
    assert unseen.using == "2"
    assert unseen.rollout.blame


def test_one_refusal_of_a_working_template_is_cleared_by_its_next_job(offer):
    offer.gets("2").runs(30).fails(RetireReason.OUTDATED)
    assert verify("2", {"a": offer.rollout}, 20, frozenset()).verdict == "pending"

    offer.runs()

    assert verify("2", {"a": offer.rollout}, 20, frozenset()).verdict == "passed"
    assert offer.runs(8, lost=True).using == "1"
    assert not offer.rollout.current.obsolete


def test_a_second_refusal_fails_the_image(offer):
    offer.gets("2").runs(30).fails(RetireReason.OUTDATED, 2)

    assert verify("2", {"a": offer.rollout}, 20, frozenset()).verdict == "failed"


def test_a_bad_day_does_not_bring_back_an_old_template(offer):
    assert offer.gets("2").runs(201).runs(50, lost=True).using == "2"


def test_nothing_is_carried_into_another_namespace(offer):
    assert offer.gets("2", namespace="other").fails(RetireReason.IMAGE_PULL).using == "2"


def stage_on_a_new_image(*names):
    return {name: Offer().gets("1").runs(100).gets("2").runs(5) for name in names}


def judged(stage):
    rollouts = {name: offer.rollout for name, offer in stage.items()}
    for name, rollout in rollback.judged_together(rollouts, now=200).items():
        stage[name].rollout = rollout
    return [offer.using for offer in stage.values()]


def test_an_image_that_fails_its_stage_is_not_the_next_ones_baseline():
    stage = stage_on_a_new_image("a", "b", "c")
    stage["a"].runs(2, lost=True)
    assert judged(stage) == ["2", "2", "2"]
    stage["b"].runs(2, lost=True)

    assert judged(stage) == ["1", "1", "1"]
    assert {offer.gets("3").rollout.last_good.image for offer in stage.values()} == {"1"}


def test_a_cluster_that_starts_no_runner_does_not_speak_for_its_stage():
    stage = stage_on_a_new_image("a", "b")
    stage["c"] = Offer().gets("1").runs(100).gets("2").fails(RetireReason.FAILED, 3)

    assert judged(stage) == ["2", "2", "1"]
