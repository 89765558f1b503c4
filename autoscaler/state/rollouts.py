"""The part of the state that tracks each cluster's templates and how their runners fare."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from itertools import takewhile

from autoscaler.fleet import Fleet
from autoscaler.model.changes import Changes, Stored
from autoscaler.model.clusters import ClusterView
from autoscaler.model.jobs import Result
from autoscaler.model.releases import Releases, official_version
from autoscaler.model.rollouts import Offer, Revision, Rollout
from autoscaler.model.runners import CLUSTER_FAULTS, SUSPECT_ENDS, RetireReason, Runner
from autoscaler.model.timings import Timings
from autoscaler.rollouts import releases, rollback
from autoscaler.rollouts.trial_runners import TrialRunners
from autoscaler.rollouts.verification import verify
from autoscaler.state.results import result_of


class Rollouts:
    """The rollout of every pool on every cluster, with the templates' bodies."""

    def __init__(self, stored: Stored, timings: Timings) -> None:
        self.by_offer = dict(stored.rollouts)
        self.bodies = dict(stored.templates)
        """By id, of each template that a rollout names."""
        self._timings = timings
        self._fleet: Fleet | None = None
        self._seen: dict[str, Mapping[tuple[str, str], Revision]] = {}
        self._canaries: dict[str, frozenset[str]] = {}
        self._unsettled: set[str] = set()
        """The pools whose canaries must be worked out again."""
        self._trials = TrialRunners(stored, timings)
        self._releases: Releases | None = None
        self._behind: dict[Offer, Revision] = {}
        """The rendered template of each offer that waits for an earlier stage to pass a release."""
        self._now = self._review_at = 0.0

    def on_clusters(
        self, views: Mapping[str, ClusterView], fleet: Fleet, now: float, changes: Changes
    ) -> list[Offer]:
        """Returns the offers that have another template than before."""
        if edited := fleet is not self._fleet:
            self._fleet, self._seen, self._canaries, self._behind = fleet, {}, {}, {}
            self._unsettled = set(fleet.pools)
            for cluster, pool in list(self.by_offer):
                if cluster not in fleet.terms.get(pool, ()):
                    self._set((cluster, pool), None, changes)
        self._now, due = now, dict[Offer, Revision]()
        if now >= self._review_at:
            self._review_at, due = now + self._timings.backoff, dict(self._behind)
            self._unsettled.update(pool for _, pool in due)  # another try may have become due
        for cluster, view in views.items():
            if view.revisions and view.revisions != self._seen.get(cluster):
                self._seen[cluster] = view.revisions
                for (namespace, pool), seen in view.revisions.items():
                    terms = fleet.terms.get(pool, {}).get(cluster)
                    if terms and terms.namespace == namespace:
                        due[cluster, pool] = seen
        renewed, cleared = [], cache(partial(self._is_cleared, fleet))
        for offer, seen in due.items():
            (cluster, pool), before = offer, self.by_offer.get(offer)
            namespace = fleet.terms[pool][cluster].namespace
            if fleet.pools[pool].follows_releases:
                passed = cleared(pool, fleet.stage_of(cluster))
                self._follow_releases(offer, seen, namespace, changes, cleared=passed)
            else:
                self._set(offer, rollback.after_observation(before, seen, namespace, now), changes)
                self._keep_body(seen, changes)
            if before and before.current.id != self.by_offer[offer].current.id:
                renewed.append(offer)
        if edited or due:
            self._drop_unused_bodies(changes)
        return renewed

    def on_releases(self, known: Releases | None) -> None:
        """It takes effect when the clusters are next observed."""
        if (known and known.recent) != (self._releases and self._releases.recent):
            self._seen = {}
        self._releases = known

    def on_runner(self, before: Runner, runner: Runner, now: float, changes: Changes) -> bool:
        """True if it has just failed, and its template and not its cluster is to blame."""
        self._trials.on_runner_changed(before, runner, now)
        if not runner.template or not (
            rollout := self.by_offer.get(offer := (runner.cluster, runner.pool))
        ):
            return False
        lost = False
        if runner.started_at and not before.started_at:
            if any(trial and trial.obsolete for trial in (rollout.current, rollout.last_good)):
                self._tell_cluster(rollback.after_acceptance, runner, rollout, changes)
            rollout = rollback.after_start(rollout, runner)
        if runner.counted and not before.counted:
            lost = result_of(runner, self._timings) is Result.INFRASTRUCTURE
            rollout = rollback.after_job(rollout, runner, now, lost=lost)
        fault = (
            runner.retire_reason
            if runner.retire_reason in CLUSTER_FAULTS - {before.retire_reason}
            else None
        )
        if runner.retire_reason in SUSPECT_ENDS - {before.retire_reason}:
            fault = RetireReason.FAILED  # as with a crash, it takes several to blame a template
        if fault:
            rollout = rollback.after_failed_start(rollout, runner, fault, now)
        self._set(offer, rollout, changes)
        if fault is RetireReason.OUTDATED:
            self._tell_cluster(rollback.after_refusal, runner, rollout, changes)
        elif (lost or fault) and runner.template == rollout.current.id:
            self._judge_stage(offer, now, changes)
        rollout = self.by_offer[offer]
        set_aside = rollout.gone_back and runner.template != rollout.in_use.id
        return bool(fault) and set_aside and not rollout.acquitted

    def retry(self, pool: str, now: float, changes: Changes) -> list[str]:
        """Returns the clusters on which its template was blamed."""
        blamed = [c for (c, of), rollout in self.by_offer.items() if of == pool and rollout.blame]
        for cluster in blamed:
            self._set((cluster, pool), rollback.retried(self.by_offer[cluster, pool], now), changes)
            self._seen.pop(cluster, None)  # so that a flaw in it is seen again
        return sorted(blamed)

    def template_for(self, cluster: str, pool: str) -> str | None:
        """For a runner that is being placed."""
        if (rollout := self.by_offer.get(offer := (cluster, pool))) is None:
            return None
        spec = self._fleet.pools.get(pool) if self._fleet else None
        follows = spec is not None and spec.follows_releases
        if rollout.gone_back:
            on_trial = self._trials.is_due(offer, rollout, self._now, follows=follows)
        else:
            on_trial = follows and releases.is_untried(rollout, self._releases, self._now)
        if on_trial and rollout.last_good:
            self._unsettled.add(pool)
            return (rollout.current if self._trials.claim(offer, rollout) else rollout.last_good).id
        return rollout.in_use.id

    def canaries(self, fleet: Fleet) -> dict[str, frozenset[str]]:
        """By pool, the clusters where a new image needs jobs before it can be judged."""
        for pool in self._unsettled:
            if pool in fleet.pools:
                self._canaries[pool] = frozenset().union(
                    *(self._short(pool, s, fleet) for s in self._awaited_stages(pool, fleet))
                )
        self._unsettled.clear()
        return {pool: clusters for pool, clusters in self._canaries.items() if clusters}

    def _follow_releases(
        self, offer: Offer, rendered: Revision, namespace: str, changes: Changes, *, cleared: bool
    ) -> None:
        before, known, now = self.by_offer.get(offer), self._releases, self._now
        revision = releases.revision_to_use(rendered, before, known, now, cleared=cleared)
        rollout = rollback.after_observation(before, revision, namespace, now)
        self._keep_body(revision, changes)
        if known and (previous := releases.fallback(rendered, rollout, known, now)):
            rollout = releases.with_fallback(rollout, previous, now)
            self._keep_body(previous, changes)
        self._set(offer, rollout, changes)
        version = official_version(revision.image)
        behind = bool(known and version and version < known.newest.version)
        if behind != (self._behind.pop(offer, None) is not None):
            self._unsettled.add(offer[1])
        if behind:
            self._behind[offer] = rendered

    def _is_cleared(self, fleet: Fleet, pool: str, stage: str) -> bool:
        if self._releases is None:
            return False
        promotion = fleet.gitops.promotion
        earlier = [
            {cluster: self.by_offer.get((cluster, pool)) for cluster in clusters}
            for name, clusters in fleet.stages_of(pool).items()
            if name in promotion.stages[: promotion.stages.index(stage)]
        ]
        return releases.is_cleared(earlier, self._releases, promotion, self._now)

    def _awaited_stages(self, pool: str, fleet: Fleet) -> list[list[str]]:
        """Those whose verdict Kargo, or a later stage, may be waiting for."""
        if fleet.pools[pool].image_policy:
            return list(fleet.stages_of(pool).values())
        if not any((cluster, pool) in self._behind for cluster in fleet.terms[pool]):
            return []
        stages = fleet.stages_of(pool).values()
        return list(takewhile(lambda s: all((c, pool) not in self._behind for c in s), stages))

    def _short(self, pool: str, stage: list[str], fleet: Fleet) -> frozenset[str]:
        rollouts = {c: r for c in stage if (r := self.by_offer.get((c, pool)))}
        promoted = [r.current for r in rollouts.values() if _may_await_a_verdict(r)]
        if not promoted:
            return frozenset()
        image = max(promoted, key=lambda trial: trial.since).image
        having = {c: r for c, r in rollouts.items() if r.current.image == image}
        needs_jobs = verify(image, having, fleet.gitops.promotion.min_jobs, frozenset()).needs_jobs
        if needs_jobs or not fleet.pools[pool].follows_releases:
            return frozenset(having if needs_jobs else ())
        # A dear cluster would get no runner with which to try a failed release again.
        due = partial(self._trials.is_due, now=self._now, follows=True)
        return frozenset(c for c, rollout in having.items() if due((c, pool), rollout))

    def _judge_stage(self, offer: Offer, now: float, changes: Changes) -> None:
        """Not the last, which guards no other, and where one cloud's bad hour would undo all."""
        (cluster, pool), fleet = offer, self._fleet
        if fleet is None or (spec := fleet.pools.get(pool)) is None:
            return
        if not (spec.image_policy or spec.follows_releases):
            return
        gates = list(fleet.stages_of(pool).values())[:-1]
        image = self.by_offer[offer].current.image
        having = {
            name: rollout
            for name in next((stage for stage in gates if cluster in stage), ())
            # What a donor reports counts for its own cluster alone.
            if name == cluster or not (fleet.is_donated(name) or fleet.is_donated(cluster))
            if (rollout := self.by_offer.get((name, pool))) and rollout.current.image == image
        }
        for name, rollout in rollback.judged_together(having, now).items():
            self._set((name, pool), rollout, changes)

    def _tell_cluster(
        self,
        after: Callable[[Rollout, str], Rollout],
        runner: Runner,
        own: Rollout,
        changes: Changes,
    ) -> None:
        """What GitHub did with an image holds for its cluster's other pools, and no other's."""
        if image := own.image_of(runner.template):
            for offer, rollout in list(self.by_offer.items()):
                if offer[0] == runner.cluster:
                    self._set(offer, after(rollout, image), changes)

    def _set(self, offer: Offer, rollout: Rollout | None, changes: Changes) -> None:
        if rollout == self.by_offer.get(offer):
            return
        changes.rollouts[offer] = rollout
        self._unsettled.add(offer[1])
        if rollout:
            self.by_offer[offer] = rollout
        else:
            del self.by_offer[offer]

    def _keep_body(self, revision: Revision, changes: Changes) -> None:
        if revision.id not in self.bodies:
            self.bodies[revision.id] = changes.templates[revision.id] = revision.body

    def _drop_unused_bodies(self, changes: Changes) -> None:
        used = {t.id for r in self.by_offer.values() for t in (r.current, r.last_good) if t}
        for unused in self.bodies.keys() - used:
            del self.bodies[unused]
            changes.templates[unused] = None


def _may_await_a_verdict(rollout: Rollout) -> bool:
    """Kargo's images have a digest. A dear cluster may have no earlier one that ever took a job."""
    image, good = rollout.current.image, rollout.last_good
    return "@" in image or (good is not None and good.image != image)
