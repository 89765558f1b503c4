import random
from dataclasses import replace

from autoscaler.health.outcomes import Outcomes
from autoscaler.health.work import Ending
from tests.health.court import Court


def test_nothing_stays_of_clusters_that_have_left():
    court, chance = Court(), random.Random(1)
    outcomes = court.outcomes
    outcomes.share_among(1000)
    for _ in range(3000):
        cluster, node, runner = chance.choice("ab"), chance.choice("xyz"), chance.choice("rst")
        work = court.work(f"test ({chance.randrange(3)})", chance.choice("cde"), node, cluster)
        work = replace(work, owned=chance.random() < 0.5)  # a cluster's trust may change
        outcomes.set_running(runner, work)
        court.end(chance.choice(list(Ending)), work)
        if chance.random() < 0.01:
            outcomes.discredit(outcomes.on_node(cluster, node)[-20:])
        if chance.random() < 0.01:
            outcomes.forget_node(cluster, node)
    assert len(list(outcomes.latest("a"))) == 500

    for runner in "rst":
        outcomes.set_running(runner, None)
    for cluster in "ab":
        outcomes.forget_cluster(cluster)

    tables = [name for name, value in vars(Outcomes()).items() if isinstance(value, dict | set)]
    assert {name: len(getattr(outcomes, name)) for name in tables} == dict.fromkeys(tables, 0)
