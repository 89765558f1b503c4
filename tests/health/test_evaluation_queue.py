from autoscaler.health.evaluation_queue import EvaluationQueue


def all_due(queue, now):
    return list(iter(lambda: queue.pop(now), None))


def test_clusters_take_turns_and_each_has_a_bound():
    queue = EvaluationQueue()
    for number in range(5000):
        queue.add(("noisy", f"n{number}"))
    queue.add(("quiet", "n0"))

    due = all_due(queue, 0)
    assert due[:3] == [("noisy", "n0"), ("quiet", "n0"), ("noisy", "n1")]
    assert len(due) == 1001


def test_a_node_waits_longer_the_older_its_last_failure_is():
    queue = EvaluationQueue()
    queue.add_later(("a", "fresh"), now=1000, last_failure=1000, ends_on_pass=False)
    queue.add_later(("a", "stale"), now=1000, last_failure=0, ends_on_pass=False)

    due = [all_due(queue, now) for now in (1009, 1010, 1099, 1100, 9999)]
    assert due == [[], [("a", "fresh")], [], [("a", "stale")], []]


def test_a_passed_job_ends_only_the_delays_in_its_cluster_that_wait_for_one():
    queue = EvaluationQueue()
    for key, ends_on_pass in ((("a", "x"), True), (("a", "y"), False), (("b", "x"), True)):
        queue.add_later(key, 0, 0, ends_on_pass)
    queue.on_pass(("b", "x"))  # a node's own pass does not end its delay
    queue.on_pass(("a", "z"))
    assert all_due(queue, 1) == [("a", "x")]

    queue.forget_cluster("b")
    assert all_due(queue, 99) == [("a", "y")]


def test_a_passed_job_does_not_end_the_delay_of_a_node_that_failed_long_ago():
    queue = EvaluationQueue()
    queue.add_later(("a", "idle"), now=3600, last_failure=0, ends_on_pass=True)
    queue.on_pass(("a", "other"))

    assert [all_due(queue, now) for now in (3601, 3960)] == [[], [("a", "idle")]]
