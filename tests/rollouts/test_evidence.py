"""A new template's failure rates are compared with the old one's."""

import random
from fractions import Fraction
from math import comb

import pytest

from autoscaler.model.rollouts import Rollout, RunnerCounts, TemplateRecord
from autoscaler.rollouts.evidence import FailureRate, RateComparison, _chance_of
from autoscaler.rollouts.verification import Verdict, verify


@pytest.mark.parametrize(
    ("new", "old", "verdict"),
    [
        ((0, 20), (0, 0), "no worse"),
        ((1, 20), (0, 0), "no worse"),
        ((1, 20), (0, 1000), "unclear"),
        ((1, 100), (0, 1000), "no worse"),
        ((2, 2), (0, 1000), "unclear"),
        ((3, 20), (0, 1000), "worse"),
        ((3, 20), (150, 1000), "no worse"),
        ((10, 20), (0, 0), "worse"),
    ],
)
def test_a_comparison(new, old, verdict):
    compared = RateComparison("", FailureRate(*new), FailureRate(*old))

    assert (compared.no_worse, compared.clearly_worse) == (
        verdict == "no worse",
        verdict == "worse",
    )


def test_the_chance_is_the_hypergeometric_tail():
    exact = sum(Fraction(comb(12, k) * comb(50, 7 - k), comb(62, 7)) for k in range(5, 8))

    assert _chance_of(FailureRate(5, 12), FailureRate(2, 50)) == pytest.approx(float(exact))


def outcome(chance, old_rate, new_rate):
    """The first verdict that is not pending, asked after every job as Kargo might."""
    old = TemplateRecord("a", "old", "", 0, RunnerCounts(2000, 0, 2000, round(2000 * old_rate)))
    evidence = RunnerCounts()
    for _ in range(400):
        evidence += RunnerCounts(started=1, jobs=1, lost_jobs=chance.random() < new_rate)
        rollout = Rollout("", TemplateRecord("b", "new", "", 0, evidence), old)
        if (found := verify("new", {"a": rollout}, 20, frozenset()).verdict) is not Verdict.PENDING:
            return found
    return Verdict.PENDING


def test_an_image_like_the_old_is_hardly_ever_failed_and_a_bad_one_hardly_ever_passed():
    chance = random.Random(1)
    alike = [outcome(chance, 0.02, 0.02) for _ in range(300)]
    bad = [outcome(chance, 0.02, 0.3) for _ in range(300)]

    assert alike.count(Verdict.FAILED) <= 3
    assert alike.count(Verdict.PASSED) >= 285
    assert bad.count(Verdict.FAILED) >= 297
