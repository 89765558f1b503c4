"""A few lines of history for a test, one job after another."""

from itertools import count

from autoscaler.health.blame import case_against
from autoscaler.health.outcomes import Outcomes
from autoscaler.health.work import Ending, Work

SUSPECT = "suspect"
MINUTE = 60


class Court:
    def __init__(self):
        self.outcomes, self.now, self._numbers = Outcomes(), 0.0, count()

    def work(self, name, commit=None, node=None, cluster="a", pool="cpu", **more):
        """On a node and a commit of its own, unless they are given."""
        number = next(self._numbers)
        commit, node = commit or f"c{number}", node or f"n{number}"
        known = {"repository": "org/r", "name": name, "branch": commit, "commit": commit}
        return Work(cluster, node, pool, self.now, **known | more)

    def start(self, *what, **more):
        self.outcomes.set_running(f"r{next(self._numbers)}", self.work(*what, **more))

    def end(self, ending, *works):
        self.now += MINUTE
        for work in works:
            self.outcomes.add(work.end(ending, self.now))

    def passes(self, *what, **more):
        self.end(Ending.PASSED, self.work(*what, **more))

    def fails(self, *what, **more):
        self.end(Ending.FAILED, self.work(*what, **more))

    def witnesses(self):
        self.end(Ending.PASSED, *(self.work("witness") for _ in range(3)))

    def case(self):
        """Once other nodes have shown that the cluster works."""
        self.witnesses()
        return case_against("a", SUSPECT, self.outcomes)

    def chance(self):
        """That the suspect's last failure would have happened on a sound node."""
        return self.case().failures[-1][1]

    def green(self, names, runs=100, minutes=1):
        """A past in which these jobs have always passed."""
        for _ in range(runs):
            commit = f"c{next(self._numbers)}"
            works = [self.work(name, commit, branch="main") for name in names]
            self.now += (minutes - 1) * MINUTE
            self.end(Ending.PASSED, *works)
