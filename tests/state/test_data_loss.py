import pytest

from autoscaler.model.changes import Changes, Stored
from autoscaler.model.scale_sets import ScaleSetView
from autoscaler.state.data_loss import DataLossDetector

DOWN, OURS = {"cpu": ScaleSetView(problem="503")}, {"cpu": ScaleSetView(1)}
INHERITED = {"cpu": ScaleSetView(1, inherited=True)}


def review(stored, *views, observing=False):
    data_loss, changes = DataLossDetector(stored, observing=observing), Changes()
    return [
        loss for view in views if (loss := data_loss.review(view, 0, changes))
    ], changes.unverified


def test_it_outlasts_a_restart_while_github_is_down():
    assert review(Stored(), DOWN) == ([], True)

    [loss], unverified = review(Stored(1, unverified=True), DOWN, INHERITED, INHERITED)

    assert ("GitHub had cpu's scale set" in loss.sign, unverified) == (True, False)


@pytest.mark.parametrize("stored", [Stored(), Stored(1), Stored(1, unverified=True)])
def test_a_scale_set_that_is_taken_over_later_is_no_sign(stored):
    assert review(stored, OURS, INHERITED)[0] == []


def test_an_observer_believes_only_its_own_memory():
    assert review(Stored(), {}, observing=True) == ([], None)
    assert len(review(Stored(emptied=True), {}, {}, observing=True)[0]) == 1


def test_a_restored_backup_is_a_loss_since_its_time_once():
    [loss], unverified = review(Stored(9, restored_from=5.0), DOWN, DOWN)

    assert (loss.since, unverified) == (5, False)
