import pytest

from tests.health.timeline import MINUTE, SUSPECT, Timeline

SHARDS = [f"test ({n})" for n in range(8)]


def chance_after(*steps):
    timeline = Timeline()
    for step in steps:
        step(timeline)
    return timeline.chance()


def the_failure(timeline):
    timeline.fails("test (0)", "head", SUSPECT)


def siblings(how, names=SHARDS[1:], **where):
    return lambda timeline: [how(timeline, name, "head", **where) for name in names]


def past(failing_every):
    def step(timeline):
        for run in range(1, 101):
            (timeline.passes if run % failing_every else timeline.fails)("test (0)")
        for _ in range(20):  # so that it is no outage
            timeline.passes("lint")

    return step


def an_hour(timeline):
    timeline.now += 60 * MINUTE


WITH_NOTHING_KNOWN = chance_after(the_failure)


def test_a_job_is_expected_to_fail_about_as_often_as_it_has():
    assert chance_after(past(1000), the_failure) == WITH_NOTHING_KNOWN / 2
    assert chance_after(past(4), the_failure) == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("cluster", ["a", "another"])
@pytest.mark.parametrize("names", [SHARDS[1:], ["build", "lint", "docs"], ["test (0)"] * 2])
def test_the_same_commit_failing_elsewhere_excuses_it(names, cluster):
    assert chance_after(the_failure, siblings(Timeline.fails, names, cluster=cluster)) > 0.75


def test_a_broken_suite_is_not_hidden_by_the_rest_of_its_commit_passing():
    others = siblings(Timeline.passes, [f"other{n}" for n in range(300)])

    assert chance_after(the_failure, others, siblings(Timeline.fails), others) > 0.9


def test_a_commit_that_breaks_a_third_of_its_jobs_quarantines_no_node():
    timeline = Timeline()
    for number in range(30):
        (timeline.passes if number % 3 else timeline.fails)(f"other{number}", "head", cluster="b")
    for number in range(10):
        timeline.fails(f"own{number}", "head", SUSPECT)

    assert timeline.assess().weight < 0.7


def test_one_broken_suite_that_is_the_first_to_end_excuses_another_only_until_that_passes():
    linters = siblings(Timeline.fails, [f"lint ({n})" for n in range(4)])

    assert chance_after(the_failure, linters) == 1
    assert chance_after(the_failure, linters, siblings(Timeline.passes)) < 0.1


def test_failures_on_broken_commits_do_not_make_a_job_flaky():
    def broken_commits(timeline):
        for number in range(10):
            for name in SHARDS[:3]:
                timeline.fails(name, f"broken{number}")
            timeline.green(SHARDS, runs=4)

    assert chance_after(broken_commits, the_failure) == 0.02


def test_a_job_that_has_just_failed_on_other_branches_is_expected_to():
    def thrice(timeline):
        timeline.fails("test (0)")
        timeline.fails("test (0)")
        timeline.fails("test (0)")

    assert chance_after(past(1000), thrice, the_failure) >= 0.5


def test_a_job_that_failed_on_the_same_branch_before_is_expected_to_again():
    def the_last_push(timeline):
        timeline.fails("test (0)", "before", branch="head")

    assert chance_after(past(1000), the_last_push, the_failure) >= 0.5


ONE_FAILED_SIBLING = siblings(Timeline.fails, ["lint"], cluster="ours", owned=True)


def test_its_siblings_count_against_it_by_passing_or_by_outlasting_it():
    passed = chance_after(the_failure, ONE_FAILED_SIBLING, siblings(Timeline.passes))
    outlasted = chance_after(siblings(Timeline.start), the_failure, ONE_FAILED_SIBLING, an_hour)

    assert chance_after(the_failure, ONE_FAILED_SIBLING) == 1
    assert passed == outlasted == WITH_NOTHING_KNOWN


def test_siblings_that_have_only_just_begun_say_nothing():
    assert chance_after(the_failure, ONE_FAILED_SIBLING, an_hour, siblings(Timeline.start)) == 1


@pytest.mark.parametrize("how", [Timeline.passes, Timeline.start])
def test_an_owned_cluster_can_count_against_it_but_a_donated_one_cannot(how):
    def chance(owned):
        theirs = siblings(how, SHARDS[1:] * 5, cluster="another", owned=owned)
        return chance_after(theirs, the_failure, ONE_FAILED_SIBLING, an_hour)

    assert chance(owned=False) == 1
    assert chance(owned=True) == WITH_NOTHING_KNOWN


def test_a_donor_cannot_make_a_flaky_job_look_reliable():
    def flood(timeline):
        for _ in range(200):
            timeline.passes("test (0)", cluster="theirs")

    assert chance_after(past(4), flood, the_failure) == chance_after(past(4), the_failure) > 0.2


def test_a_donor_cannot_drown_an_owned_clusters_excuse():
    excuse = siblings(Timeline.fails, SHARDS[1:3], cluster="ours", owned=True)
    flood = siblings(Timeline.passes, SHARDS * 50, cluster="theirs")

    assert chance_after(the_failure, flood, excuse) == chance_after(the_failure, excuse) > 0.75


def test_a_job_that_fails_only_in_this_cluster_is_expected_to():
    def too_slow_here(timeline):
        for _ in range(6):
            timeline.fails("test (0)")
            for _ in range(19):
                timeline.passes("test (0)", cluster="fast", owned=True)
        for _ in range(20):  # so that it is no outage
            timeline.passes("lint")

    assert chance_after(too_slow_here, the_failure) > 0.5


def test_a_suite_that_was_broken_everywhere_is_no_excuse_once_it_is_mended():
    def the_last_push(timeline):
        timeline.green(SHARDS)
        for name in SHARDS:
            timeline.fails(name, "before", SUSPECT if name in SHARDS[:2] else None, branch="head")

    assert chance_after(the_last_push, the_failure, siblings(Timeline.passes)) < 0.1


def test_a_commit_of_thousands_of_jobs_is_weighed_like_any_other():
    def nearly_all(timeline):
        for number in range(3000):
            (timeline.fails if number % 6 else timeline.passes)(f"job{number}", "head", cluster="b")
            if number % 100 == 0:
                timeline.fails(f"own{number}", "head", SUSPECT)

    assert chance_after(nearly_all, the_failure) > 0.75
