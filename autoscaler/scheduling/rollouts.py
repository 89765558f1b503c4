"""The part of the books that follows each cluster's templates."""

from collections.abc import Mapping

from autoscaler.fleet import Fleet
from autoscaler.health import templates
from autoscaler.health.verification import verify
from autoscaler.model.changes import Changes, Stored
from autoscaler.model.clusters import ClusterView
from autoscaler.model.jobs import Result
from autoscaler.model.rollouts import Offer, Revision, Rollout
from autoscaler.model.runners import CLUSTER_FAULTS, SUSPECT_ENDS, Farewell, Runner
from autoscaler.model.timings import Timings
from autoscaler.scheduling.results import result_of


class Rollouts:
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

    def hear_clusters(
        self, views: Mapping[str, ClusterView], fleet: Fleet, now: float, changes: Changes
    ) -> list[Offer]:
        """Returns the offers that have another template than before."""
        if edited := fleet is not self._fleet:
            self._fleet, self._seen, self._canaries = fleet, {}, {}
            self._unsettled = set(fleet.pools)
            for cluster, pool in list(self.by_offer):
                if cluster not in fleet.terms.get(pool, ()):
                    self._set((cluster, pool), None, changes)
        renewed = []
        for cluster, view in views.items():
            if view.revisions and view.revisions != self._seen.get(cluster):
                self._seen[cluster], edited = view.revisions, True
                for (namespace, pool), seen in view.revisions.items():
                    terms = fleet.terms.get(pool, {}).get(cluster)
                    if terms and terms.namespace == namespace:
                        before = self.by_offer.get(offer := (cluster, pool))
                        self._set(
                            offer, templates.after_sighting(before, seen, namespace, now), changes
                        )
                        renewed += [offer] if before and before.current.id != seen.id else []
                        if seen.id not in self.bodies:
                            self.bodies[seen.id] = changes.templates[seen.id] = seen.body
        if edited:
            self._drop_unused_bodies(changes)
        return renewed

    def hear_runner(self, before: Runner, runner: Runner, now: float, changes: Changes) -> bool:
        """True if it has just failed, and its template and not its cluster is to blame."""
        if not runner.template or not (
            rollout := self.by_offer.get(offer := (runner.cluster, runner.pool))
        ):
            return False
        lost = False
        if runner.started_at and not before.started_at:
            rollout = templates.after_start(rollout, runner)
        if runner.counted and not before.counted:
            lost = result_of(runner, self._timings) is Result.INFRASTRUCTURE
            rollout = templates.after_job(rollout, runner, now, lost=lost)
        fault = runner.farewell if runner.farewell in CLUSTER_FAULTS - {before.farewell} else None
        if runner.farewell in SUSPECT_ENDS - {before.farewell}:
            fault = Farewell.FAILED  # as with a crash, it takes several to blame a template
        if fault:
            rollout = templates.after_failed_start(rollout, runner, fault, now)
        self._set(offer, rollout, changes)
        if fault is Farewell.OUTDATED:
            self._hear_refusal(runner, rollout, changes)
        elif (lost or fault) and runner.template == rollout.current.id:
            self._judge_stage(offer, now, changes)
        rollout = self.by_offer[offer]
        set_aside = rollout.gone_back and runner.template != rollout.in_use.id
        return bool(fault) and set_aside and not rollout.acquitted

    def retry(self, pool: str, now: float, changes: Changes) -> list[str]:
        """Returns the clusters on which its template was blamed."""
        blamed = [c for (c, of), rollout in self.by_offer.items() if of == pool and rollout.blame]
        for cluster in blamed:
            self._set(
                (cluster, pool), templates.retried(self.by_offer[cluster, pool], now), changes
            )
            self._seen.pop(cluster, None)  # so that a flaw in it is seen again
        return sorted(blamed)

    def template_for(self, cluster: str, pool: str) -> str | None:
        rollout = self.by_offer.get((cluster, pool))
        return rollout.in_use.id if rollout else None

    def canaries(self, fleet: Fleet) -> dict[str, frozenset[str]]:
        """By pool, the clusters where a promoted image needs jobs before it can be judged."""
        for pool in self._unsettled:
            if pool in fleet.pools and fleet.pools[pool].image_policy:
                stages = fleet.stages_of(pool).values()
                self._canaries[pool] = frozenset().union(
                    *(self._short(pool, s, fleet) for s in stages)
                )
        self._unsettled.clear()
        return {pool: clusters for pool, clusters in self._canaries.items() if clusters}

    def _short(self, pool: str, stage: list[str], fleet: Fleet) -> frozenset[str]:
        rollouts = {c: r for c in stage if (r := self.by_offer.get((c, pool)))}
        promoted = [r.current for r in rollouts.values() if _may_await_a_verdict(r)]
        if not promoted:
            return frozenset()
        image = max(promoted, key=lambda trial: trial.since).image
        having = {c: r for c, r in rollouts.items() if r.current.image == image}
        needs_jobs = verify(image, having, fleet.gitops.promotion.min_jobs, frozenset()).needs_jobs
        return frozenset(having if needs_jobs else ())

    def _judge_stage(self, offer: Offer, now: float, changes: Changes) -> None:
        """Not the last, which guards no other, and where one cloud's bad hour would undo all."""
        (cluster, pool), fleet = offer, self._fleet
        if fleet is None or pool not in fleet.pools or not fleet.pools[pool].image_policy:
            return
        gates = list(fleet.stages_of(pool).values())[:-1]
        image = self.by_offer[offer].current.image
        having = {
            name: rollout
            for name in next((stage for stage in gates if cluster in stage), ())
            # A donor's word counts for its own cluster alone.
            if name == cluster or not (fleet.is_donated(name) or fleet.is_donated(cluster))
            if (rollout := self.by_offer.get((name, pool))) and rollout.current.image == image
        }
        for name, rollout in templates.judged_together(having, now).items():
            self._set((name, pool), rollout, changes)

    def _hear_refusal(self, runner: Runner, own: Rollout, changes: Changes) -> None:
        """For its cluster's other pools too. No cluster's word counts against another."""
        trials = filter(None, (own.current, own.last_good))
        if image := next((trial.image for trial in trials if trial.id == runner.template), None):
            for offer, rollout in list(self.by_offer.items()):
                if offer[0] == runner.cluster:
                    self._set(offer, templates.after_refusal(rollout, image), changes)

    def _set(self, offer: Offer, rollout: Rollout | None, changes: Changes) -> None:
        if rollout == self.by_offer.get(offer):
            return
        changes.rollouts[offer] = rollout
        self._unsettled.add(offer[1])
        if rollout:
            self.by_offer[offer] = rollout
        else:
            del self.by_offer[offer]

    def _drop_unused_bodies(self, changes: Changes) -> None:
        used = {t.id for r in self.by_offer.values() for t in (r.current, r.last_good) if t}
        for unused in self.bodies.keys() - used:
            del self.bodies[unused]
            changes.templates[unused] = None


def _may_await_a_verdict(rollout: Rollout) -> bool:
    """Kargo's images have a digest. A dear cluster may have no earlier one that ever took a job."""
    image, good = rollout.current.image, rollout.last_good
    return "@" in image or (good is not None and good.image != image)
