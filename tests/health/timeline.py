"""Builds a short history of jobs for a test, one after another."""

from itertools import count

from autoscaler.health.assessment import assess
from autoscaler.health.history import OutcomeHistory
from autoscaler.health.work import Ending, Work

SUSPECT = "suspect"
MINUTE = 60


class Timeline:
    """A history in which a minute passes whenever jobs end."""

    def __init__(self):
        self.history, self.now, self._numbers = OutcomeHistory(), 0.0, count()

    def work(self, name, commit=None, node=None, cluster="a", pool="cpu", **more):
        """Returns a job on a node and a commit of its own, unless they are given."""
        number = next(self._numbers)
        commit, node = commit or f"c{number}", node or f"n{number}"
        known = {"repository": "org/r", "name": name, "branch": commit, "commit": commit}
        return Work(cluster, node, pool, self.now, **known | more)

    def start(self, *what, **more):
        self.history.set_running(f"r{next(self._numbers)}", self.work(*what, **more))

    def end(self, ending, *works):
        self.now += MINUTE
        for work in works:
            self.history.add(work.end(ending, self.now))

    def passes(self, *what, **more):
        self.end(Ending.PASSED, self.work(*what, **more))

    def fails(self, *what, **more):
        self.end(Ending.FAILED, self.work(*what, **more))

    def peers_pass(self):
        self.end(Ending.PASSED, *(self.work("peer") for _ in range(3)))

    def assess(self):
        """Assesses the suspect, after other nodes have shown that the cluster works."""
        self.peers_pass()
        return assess("a", SUSPECT, self.history)

    def chance(self):
        """Returns the chance of the suspect's last failure on a healthy node."""
        return self.assess().failures[-1][1]

    def green(self, names, runs=100, minutes=1):
        """Adds a past in which these jobs have always passed."""
        for _ in range(runs):
            commit = f"c{next(self._numbers)}"
            works = [self.work(name, commit, branch="main") for name in names]
            self.now += (minutes - 1) * MINUTE
            self.end(Ending.PASSED, *works)
