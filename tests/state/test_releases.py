"""How the state moves a pool that names no image from one release to the next."""

from dataclasses import replace

import pytest

from autoscaler.model.changes import Changes, Stored
from autoscaler.model.clusters import ClusterView
from autoscaler.model.releases import Release, Releases, image_of
from autoscaler.model.rollouts import Revision
from autoscaler.model.runners import RetireReason, RunnerState
from autoscaler.model.timings import Timings
from autoscaler.state.rollouts import Rollouts
from tests.support.fleets import make_fleet, make_runner

HOUR, DAY = 3600, 86400
STAGED = {"canary": {"stage": "canary"}, "a": {}}


class Pool:
    """Versions are given by their middle number. The template was rendered with 300."""

    def __init__(self, clusters=None, rendered=300):
        self.fleet, self.now, self.known = make_fleet(clusters), 1000 * DAY, None
        self.rollouts, self.rendered = Rollouts(Stored(), Timings()), image_of((2, rendered, 0))

    def publish(self, minor, days_ago=0):
        earlier = self.known.recent if self.known else ()
        release = Release((2, minor, 0), self.now - days_ago * DAY)
        self.known = Releases((release, *earlier), self.now, self.now)
        return self

    def wait(self, seconds=60):
        self.now += seconds
        seen = Revision(self.rendered, self.rendered, "", self.rendered)
        view = ClusterView(revisions={("ci-runners", "cpu"): seen})
        self.rollouts.on_releases(self.known)
        views = dict.fromkeys(self.fleet.clusters, view)
        self.rollouts.on_clusters(views, self.fleet, self.now, Changes())
        return self

    def place(self, count=1, cluster="a"):
        runner = replace(make_runner(make_fleet(), "r"), cluster=cluster, placed_at=self.now)
        templates = [self.rollouts.template_for(cluster, "cpu") for _ in range(count)]
        return [replace(runner, template=t, state=RunnerState.STARTING) for t in templates]

    def versions(self, runners):
        return [int(self.rollouts.bodies[r.template].split(".")[-2]) for r in runners]

    def using(self, cluster="a"):
        return int(self.rollouts.by_offer[cluster, "cpu"].current.image.split(".")[-2])

    def run(self, *runners):
        for runner in runners:
            done = replace(runner, state=RunnerState.BUSY, started_at=self.now, counted=True)
            done = replace(done, conclusion="success")
            self.rollouts.on_runner(runner, done, self.now, Changes())
        return self

    def fail(self, runner, fault):
        """True if the cluster is not blamed."""
        failed = replace(runner, state=RunnerState.RETIRING, retire_reason=fault)
        return self.rollouts.on_runner(runner, failed, self.now, Changes())


def working(clusters=None):
    pool = Pool(clusters).publish(301, days_ago=60).wait()
    for cluster in pool.fleet.clusters:
        pool.run(*pool.place(30, cluster))
    return pool


def test_one_runner_tries_a_release_and_the_rest_follow_once_it_has_a_job():
    pool = working().publish(302).wait()

    runners = pool.place(3)
    assert pool.versions(runners) == [302, 301, 301]

    assert pool.run(runners[0]).versions(pool.place(3)) == [302] * 3


def test_a_trial_runner_that_is_withdrawn_is_replaced():
    pool = working().publish(302).wait()
    pool.fail(*pool.place(), RetireReason.SURPLUS)

    assert pool.versions(pool.place(2)) == [302, 301]


def test_a_new_leader_knows_of_the_trial_runner():
    pool = working().publish(302).wait()
    runners, old = pool.place(), pool.rollouts
    stored = Stored(runners=runners, rollouts=old.by_offer, templates=old.bodies)
    pool.rollouts = Rollouts(stored, Timings())

    assert pool.wait().versions(pool.place(2)) == [301, 301]


@pytest.mark.parametrize("fault", [RetireReason.IMAGE_PULL, RetireReason.REJECTED])
def test_a_release_that_cannot_start_yet_costs_one_runner_an_hour_until_it_can(fault):
    pool = working().publish(302).wait()
    for _ in range(3):
        runners = pool.place(3)
        assert pool.versions(runners) == [302, 301, 301]
        assert pool.run(*runners[1:]).fail(runners[0], fault)
        assert pool.wait(HOUR - 60).versions(pool.place(3)) == [301] * 3
        pool.wait(60)

    assert pool.run(*pool.place()).versions(pool.place(3)) == [302] * 3


def test_a_release_that_crashes_is_left_after_three_runners_and_tried_again_later():
    pool = working().publish(302).wait()
    for _ in range(3):
        pool.fail(*pool.place(), RetireReason.FAILED)

    assert pool.wait().versions(pool.place(2)) == [301, 301]
    assert pool.wait(HOUR).versions(pool.place(2)) == [302, 301]


@pytest.mark.parametrize(("days_ago", "then"), [(0, 301), (31, 302)])
def test_a_new_pool_goes_back_only_to_a_release_that_github_still_accepts(days_ago, then):
    pool = Pool().publish(301, days_ago=90).publish(302, days_ago).wait()
    runners = pool.place(2)
    assert pool.versions(runners) == [302, 302]

    pool.fail(runners[0], RetireReason.IMAGE_PULL)

    assert pool.versions(pool.place()) == [then]


def test_no_runner_is_kept_on_a_retired_release_while_the_next_is_untried():
    pool = working(STAGED).publish(302, days_ago=31).wait()

    assert pool.versions(pool.place(3)) == [302] * 3


def test_a_later_stage_waits_for_the_canarys_jobs_which_are_steered_to_it():
    pool = working(STAGED).publish(302).wait()
    for _ in range(20):
        assert (pool.using("canary"), pool.using()) == (302, 301)
        assert pool.rollouts.canaries(pool.fleet) == {"cpu": {"canary"}}
        pool.run(*pool.place(1, "canary")).wait()

    assert (pool.using(), pool.rollouts.canaries(pool.fleet)) == (302, {})


def test_one_job_an_hour_is_steered_to_a_canary_that_could_not_pull_the_release():
    pool = working(STAGED).publish(302).wait()
    pool.fail(*pool.place(1, "canary"), RetireReason.IMAGE_PULL)
    assert pool.wait().rollouts.canaries(pool.fleet) == {}

    assert pool.wait(HOUR).rollouts.canaries(pool.fleet) == {"cpu": {"canary"}}
    assert pool.versions(pool.place(1, "canary")) == [302]
    assert pool.rollouts.canaries(pool.fleet) == {}


def test_no_jobs_are_steered_to_a_stage_that_nothing_waits_for():
    pool = working({"a": {}, "b": {}}).publish(302).wait()

    assert pool.rollouts.canaries(pool.fleet) == {}


def test_a_canary_without_jobs_holds_a_release_for_the_promotion_timeout():
    pool = working(STAGED).publish(302).wait()

    assert pool.wait(71 * HOUR).using() == 301
    assert pool.wait(HOUR).using() == 302


def test_a_failed_canary_holds_a_release_until_the_old_one_has_14_days_left():
    pool = working(STAGED).publish(302).wait()
    for _ in range(3):
        pool.fail(*pool.place(1, "canary"), RetireReason.FAILED)

    assert pool.wait(15 * DAY).using() == 301
    assert pool.wait(DAY).using() == 302


def test_a_release_that_is_withdrawn_is_left():
    pool = working()
    before = pool.known
    pool.publish(302).wait().run(*pool.place())
    pool.known = before

    assert pool.wait().versions(pool.place(2)) == [301, 301]


def test_nothing_older_than_the_rendered_image_is_used():
    assert Pool(rendered=305).publish(301).wait().using() == 305


def test_a_cluster_keeps_its_release_when_none_is_known_any_more():
    pool = working()
    pool.known = None

    assert pool.wait().using() == 301
