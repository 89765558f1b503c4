"""A month of CI on 300 nodes, in virtual time, as the bad-node detector sees it.

The rates are assumptions, chosen to resemble a large open-source project. None is measured.
"""

import heapq
import random
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count
from math import pi, sin

from autoscaler.health.detector import FaultDetector
from autoscaler.health.work import Ending, Work

HOUR, DAY = 3600, 86400
# Name, nodes, jobs per node, and whether its scheduler fills one node before it uses the next.
CLUSTERS = (("spread", 160, 2, False), ("packed", 100, 4, True), ("big", 40, 8, True))
SMALL = ("small", 3, 32, True)
DONATED = ("big", "small")
FAULTS = (
    "every job",
    "every job at once",
    "half of jobs",
    "a fifth of jobs",
    "a third of job kinds",
    "every start",
)


@dataclass(frozen=True)
class Kind:
    repository: str
    family: str
    name: str
    seconds: float
    flakiness: float
    touches_the_fault: bool


@dataclass(frozen=True)
class Job:
    kind: Kind
    branch: str
    commit: str
    broken: bool
    fails_after: float | None = None
    """Seconds, if its commit breaks every job at the same step."""
    only_on: str | None = None
    """The cluster, if its commit works on the others."""


@dataclass(eq=False)
class Machine:
    cluster: str
    name: str
    slots: int
    pace: float
    running: dict[int, tuple[Job, Work]] = field(default_factory=dict)
    fault: str | None = None
    spoiled: int = 0
    """The jobs that it failed, and that a healthy node would have passed."""


@dataclass
class Findings:
    jobs: int = 0
    failed: int = 0
    wrongly_quarantined: int = 0
    caught: dict[tuple[str, str], list[int]] = field(default_factory=dict)
    """By fault and cluster: the jobs that each node spoiled."""
    missed: dict[str, int] = field(default_factory=dict)
    """Faults that had spoiled five jobs or more when the simulation ended."""


class Month:
    def __init__(
        self,
        seed: int,
        days: float = 30,
        *,
        harsh: bool = False,
        donated: Collection[str] = DONATED,
        packing: bool = True,
    ) -> None:
        """`harsh` adds more kinds of trouble, a small cluster, and nodes that are partly bad.

        Without `packing`, every cluster spreads its jobs over its nodes.
        """
        self._harsh, self._clusters = harsh, (*CLUSTERS, SMALL) if harsh else CLUSTERS
        self._donated, self._packing = donated, packing
        self._kinds_of_fault = FAULTS if harsh else FAULTS[:1]
        self._chance, self._end = random.Random(seed), days * DAY
        self._now, self._numbers = 0.0, count()
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._detector, self._findings = FaultDetector(), Findings()
        self._machines = {
            name: [self._machine(name, slots) for _ in range(nodes)]
            for name, nodes, slots, _ in self._clusters
        }
        self._kinds = {f"org/r{n}": self._workflow(f"org/r{n}") for n in range(6)}
        self._queue = deque[Job]()
        self._broken_main: dict[str, tuple[float, set[Kind]]] = {}
        self._outage_until: dict[str, float] = {}
        self._image, self._bad_image_until = 0, 0.0
        self._faults = count()
        for per_day, event in (
            (400, self._push),
            (2, self._break_main),
            (0.3 * harsh, self._outage),
            (0.15 * harsh, self._release_bad_image),
            (20 * harsh, self._reclaim),
            (3, self._break_node),
        ):
            if per_day:
                self._after(self._chance.expovariate(per_day / DAY), self._recur, per_day, event)

    def run(self) -> Findings:
        while self._events[0][0] < self._end:
            self._now, _, event = heapq.heappop(self._events)
            event()
            for (cluster, node), assessment in self._detector.assess_due():
                if assessment.is_bad:
                    self._quarantine(cluster, node)
            while self._queue and (machine := self._free_machine()):
                self._start(self._queue.popleft(), machine)
        for machine in chain.from_iterable(self._machines.values()):
            if machine.fault and machine.spoiled >= 5:
                missed = self._findings.missed
                missed[machine.fault] = missed.get(machine.fault, 0) + 1
        return self._findings

    def _after(self, seconds: float, event: Callable[..., None], *arguments: object) -> None:
        call: Callable[[], None] = partial(event, *arguments)
        heapq.heappush(self._events, (self._now + seconds, next(self._numbers), call))

    def _recur(self, per_day: float, event: Callable[[], None]) -> None:
        event()
        busy = 1 + 0.6 * sin(2 * pi * self._now / DAY)
        self._after(self._chance.expovariate(per_day * busy / DAY), self._recur, per_day, event)

    # The work

    def _workflow(self, repository: str) -> list[Kind]:
        chance, kinds = self._chance, []
        disguised = self._harsh and repository == "org/r0"
        for family in (f"suite{n}" for n in range(chance.randint(4, 10))):
            seconds, touches = chance.uniform(300, 3600), chance.random() < 1 / 3
            for shard in range(chance.choice((1, 1, 2, 4, 8))):
                flaky = chance.random() < 0.08
                rate = chance.uniform(0.05, 0.25) if flaky else chance.lognormvariate(-5, 0.8)
                # Some workflows name their shards so that nothing shows them to be one suite.
                name = f"{family}-{shard}" if disguised else f"{family} ({shard})"
                kinds.append(Kind(repository, family, name, seconds, rate, touches))
        return kinds

    def _breakage(self, kinds: list[Kind]) -> set[Kind]:
        """Everything, all the shards of one suite, or one job. If harsh, also any other part."""
        one, extent = self._chance.choice(kinds), self._chance.random()
        if self._harsh and (oddity := self._chance.random()) < 0.3:
            if oddity < 0.15:  # one value of a matrix, whose jobs are queued together
                return set([kind for kind in kinds if kind.family == one.family][:4])
            return {kind for kind in kinds if self._chance.random() < extent}
        if extent < 0.25:
            return set(kinds)
        return {kind for kind in kinds if kind.family == one.family} if extent < 0.65 else {one}

    def _push(self) -> None:
        repository = self._chance.choice(list(self._kinds))
        if self._chance.random() < 0.3:
            self._commit(repository, "main", set())
        else:
            broken = self._chance.random() < 0.15
            breakage = self._breakage(self._kinds[repository]) if broken else set()
            self._commit(repository, f"pr-{next(self._numbers)}", breakage)

    def _commit(self, repository: str, branch: str, breakage: set[Kind]) -> None:
        until, inherited = self._broken_main.get(repository, (0, set()))
        broken, commit = breakage | (inherited if self._now < until else set()), next(self._numbers)
        oddity = self._chance.random() if self._harsh else 1
        fails_after = self._chance.uniform(60, 300) if oddity < 0.3 else None
        only_on = self._chance.choice(self._clusters)[0] if 0.25 < oddity < 0.35 else None
        self._queue += (
            Job(kind, branch, str(commit), kind in broken, fails_after, only_on)
            for kind in self._kinds[repository]
        )
        if breakage:  # its author tries again, and half of the time in vain
            again = breakage if self._chance.random() < 0.5 else set()
            self._after(
                self._chance.uniform(0.3, 3) * HOUR, self._commit, repository, branch, again
            )

    def _break_main(self) -> None:
        repository = self._chance.choice(list(self._kinds))
        until = self._now + self._chance.uniform(0.5, 4) * HOUR
        self._broken_main[repository] = until, self._breakage(self._kinds[repository])

    # The machines

    def _machine(self, cluster: str, slots: int) -> Machine:
        pace = self._chance.choice((0.3, 1, 1, 2)) if self._harsh else 1  # a warm cache, or a cold
        return Machine(cluster, f"node-{next(self._numbers)}", slots, pace)

    def _free_machine(self) -> Machine | None:
        for name, _, _, packs in self._chance.sample(self._clusters, len(self._clusters)):
            machines = self._machines[name]
            sampled = min(len(machines), 8)
            tried = machines if packs and self._packing else self._chance.sample(machines, sampled)
            if found := next((m for m in tried if len(m.running) < m.slots), None):
                return found
        return None

    def _start(self, job: Job, machine: Machine) -> None:
        chance, number = self._chance.random, next(self._numbers)
        where = machine.cluster, machine.name, "linux", self._now, str(self._image)
        what = job.kind.repository, "CI", job.kind.name, job.branch, job.commit
        work = Work(*where, *what, owned=machine.cluster not in self._donated)
        machine.running[number] = job, work
        bad_image = self._now < self._bad_image_until
        if (
            machine.fault == "every start"
            or chance() < 0.002
            or (bad_image and self._image % 4 == 1)
        ):
            own = machine.fault == "every start"
            self._after(300, self._finish, machine, number, Ending.NOT_STARTED, own)
            return
        self._detector.history.set_running(str(number), work)
        outage = self._now < self._outage_until.get(machine.cluster, 0) and chance() < 0.8
        broken = job.broken and job.only_on in (None, machine.cluster)
        anyway = broken or outage or bad_image or chance() < job.kind.flakiness
        spoiled = chance() < {
            "every job": 1,
            "every job at once": 1,
            "half of jobs": 0.5,
            "a fifth of jobs": 0.2,
            "a third of job kinds": job.kind.touches_the_fault,
        }.get(machine.fault or "", 0)
        fails = anyway or spoiled
        seconds = job.kind.seconds * self._chance.uniform(*((0.05, 1) if fails else (0.8, 1.2)))
        if broken and job.fails_after:
            seconds = job.fails_after * machine.pace
        if machine.fault == "every job at once":  # and so it is free for the next one
            seconds = self._chance.uniform(10, 40)
        ending, own = Ending.FAILED if fails else Ending.PASSED, spoiled and not anyway
        self._after(seconds, self._finish, machine, number, ending, own)

    def _finish(self, machine: Machine, number: int, ending: Ending, own: bool) -> None:
        if number not in machine.running:
            return
        job, work = machine.running.pop(number)
        findings = self._findings
        self._detector.history.set_running(str(number), None)
        self._detector.on_outcome(work.end(ending, self._now))
        findings.jobs += ending is not Ending.NOT_STARTED
        findings.failed += ending in (Ending.FAILED, Ending.LOST)
        if ending is Ending.PASSED:
            return
        machine.spoiled += own
        if self._harsh and ending is Ending.FAILED and job.kind.repository == "org/r1":
            self._fail_fast(job)
        if ending is Ending.NOT_STARTED:
            self._after(60, self._queue.append, job)
        elif self._chance.random() < 0.3:  # someone runs it again
            self._after(self._chance.uniform(0.1, 2) * HOUR, self._queue.append, job)

    def _fail_fast(self, failed: Job) -> None:
        """The rest of its matrix is cancelled, of which the detector is told nothing."""
        for machine in chain.from_iterable(self._machines.values()):
            for number, (job, _) in list(machine.running.items()):
                if (job.commit, job.kind.family) == (failed.commit, failed.kind.family):
                    del machine.running[number]
                    self._detector.history.set_running(str(number), None)

    def _outage(self) -> None:
        cluster = self._chance.choice(self._clusters)[0]
        self._outage_until[cluster] = self._now + self._chance.uniform(0.3, 2) * HOUR

    def _release_bad_image(self) -> None:
        """By turns, one that does not start and one that fails every job."""
        if self._now >= self._bad_image_until:
            seconds = self._chance.uniform(0.3, 1) * HOUR
            self._image, self._bad_image_until = self._image + 1, self._now + seconds
            self._after(seconds, self._mend_image)

    def _mend_image(self) -> None:
        self._image += 1

    def _busy_machine(self) -> Machine | None:
        machines = self._machines[self._chance.choice(self._clusters)[0]]
        busy = [machine for machine in machines if machine.running and not machine.fault]
        return self._chance.choice(busy) if busy else None

    def _reclaim(self) -> None:
        """The detector is not told why its jobs were lost, and its successor gets its name."""
        if machine := self._busy_machine():
            for number in list(machine.running):
                self._finish(machine, number, Ending.LOST, False)

    def _break_node(self) -> None:
        if machine := self._busy_machine():
            machine.fault = self._kinds_of_fault[next(self._faults) % len(self._kinds_of_fault)]

    def _quarantine(self, cluster: str, node: str) -> None:
        machines = self._machines[cluster]
        for index, machine in enumerate(machines):
            if machine.name != node:
                continue
            if machine.fault:
                caught = self._findings.caught.setdefault((machine.fault, cluster), [])
                caught.append(machine.spoiled)
            else:
                self._findings.wrongly_quarantined += 1
            machines[index] = self._machine(cluster, machine.slots)
