"""Tries a suspect template with one runner at a time, so that it can delay at most one job."""

from autoscaler.model.changes import Stored
from autoscaler.model.releases import official_version
from autoscaler.model.rollouts import Offer, Rollout
from autoscaler.model.runners import AVAILABLE, RetireReason, Runner
from autoscaler.model.timings import Timings


class TrialRunners:
    """Tracks the one trial runner of each cluster and pool, and when the next one is due."""

    def __init__(self, stored: Stored, timings: Timings) -> None:
        self._timings = timings
        self._waiting = {
            (r.cluster, r.pool): r.template
            for r in stored.runners
            if r.state in AVAILABLE and (rollout := stored.rollouts.get((r.cluster, r.pool)))
            if r.template == rollout.current.id
        }
        """The template of each offer's trial runner, until that takes a job or leaves."""
        self._ended_at: dict[Offer, float] = {}

    def claim(self, offer: Offer, rollout: Rollout) -> bool:
        """Returns True if the offer had no trial runner, in which case the caller must
        place one.
        """
        if self._waiting.get(offer) == rollout.current.id:
            return False
        self._waiting[offer] = rollout.current.id
        return True

    def on_runner_changed(self, before: Runner, runner: Runner, now: float) -> None:
        offer = runner.cluster, runner.pool
        ended = before.state in AVAILABLE and runner.state not in AVAILABLE
        if ended and runner.template and self._waiting.get(offer) == runner.template:
            del self._waiting[offer]
            self._ended_at[offer] = now

    def is_due(self, offer: Offer, rollout: Rollout, now: float, *, follows: bool) -> bool:
        """Whether it is time to retry a template that was rolled back."""
        if (failure := rollout.blame) is None or failure.is_of_a_dry_run:
            return False
        if self._waiting.get(offer) == rollout.current.id:
            return False
        waited = now - max(failure.at, self._ended_at.get(offer, 0))
        if rollout.current.refused_once:
            return waited >= self._timings.backoff
        hourly = is_retried_hourly(rollout, follows=follows)
        return hourly and waited >= self._timings.release_check


def is_retried_hourly(rollout: Rollout, *, follows: bool) -> bool:
    """Whether the template was rolled back for a fault that may clear by itself.

    A release's image may be published late, and nobody is there to retry it by hand.
    """
    failure, image = rollout.blame, rollout.current.image
    if failure is None or failure.is_of_a_dry_run:
        return False
    is_release = follows and official_version(image) is not None and rollout.in_use.image != image
    return failure.fault is RetireReason.OUTDATED or (is_release and failure.fault is not None)
