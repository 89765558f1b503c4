import random
from dataclasses import replace

from autoscaler.health.history import OutcomeHistory
from autoscaler.health.work import Ending
from tests.health.timeline import Timeline


def test_nothing_stays_of_clusters_that_have_left():
    timeline, chance = Timeline(), random.Random(1)
    history = timeline.history
    history.share_among(1000)
    for _ in range(3000):
        cluster, node, runner = chance.choice("ab"), chance.choice("xyz"), chance.choice("rst")
        work = timeline.work(f"test ({chance.randrange(3)})", chance.choice("cde"), node, cluster)
        work = replace(work, owned=chance.random() < 0.5)  # a cluster's trust may change
        history.set_running(runner, work)
        timeline.end(chance.choice(list(Ending)), work)
        if chance.random() < 0.01:
            history.exclude_from_peers(history.on_node(cluster, node)[-20:])
        if chance.random() < 0.01:
            history.forget_node(cluster, node)
    assert len(list(history.latest("a"))) == 500

    for runner in "rst":
        history.set_running(runner, None)
    for cluster in "ab":
        history.forget_cluster(cluster)

    tables = [
        name for name, value in vars(OutcomeHistory()).items() if isinstance(value, dict | set)
    ]
    assert {name: len(getattr(history, name)) for name in tables} == dict.fromkeys(tables, 0)
