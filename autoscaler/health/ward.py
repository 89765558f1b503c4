"""One cluster's nodes: which are in quarantine, which deserve it, and how they score.

This is state without I/O. Whoever holds it stores what `take_changes` gives before acting on it.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from hashlib import sha256
from itertools import islice

from autoscaler.fleet.schema.health import Health
from autoscaler.health.blame import Case, case_against
from autoscaler.health.charges import charge_of_case, charge_of_faults
from autoscaler.health.faults import faults_of
from autoscaler.health.jury import Jury
from autoscaler.health.work import Ending
from autoscaler.model.nodes import Node
from autoscaler.model.quarantine import Cause, Charge, Evidence, Quarantine, Report
from autoscaler.model.timings import Timings, doubling

MOST_HELD = 100
"""Each is named in every runner's pod."""
_MOST_REMEMBERED = 200
_MOST_ACCUSED = 500
_LATEST, _SUSPECT = 500, 0.4
_SCAN_TICKS = 5
_LONGEST_WAIT = 64


class Ward:
    def __init__(self, cluster: str, jury: Jury, timings: Timings) -> None:
        self.cluster = cluster
        self.records: dict[str, Quarantine] = {}
        """Also of nodes that were lately readmitted."""
        self.nodes: Mapping[str, Node] = {}
        self.faults: dict[str, list[Evidence]] = {}
        self.accused: dict[str, Charge] = {}
        """Those that the cap keeps out of quarantine."""
        self.news: list[str] = []
        """For the log, whose writer empties it."""
        self._jury, self._timings = jury, timings
        self._policy, self._scanned_at = Health(), 0.0
        self._faulty_since: dict[str, float] = {}
        self._missing_since: dict[str, float] = {}
        self._changes: dict[str, Quarantine | None] = {}

    @property
    def held(self) -> dict[str, Quarantine]:
        return {node: q for node, q in self.records.items() if q.released_at is None}

    @property
    def size(self) -> int:
        """Where nodes cannot be read, those that have run something."""
        return len(self.nodes) or self._jury.outcomes.nodes_of(self.cluster)

    @property
    def cap(self) -> int:
        """One even in a small cluster, but never its last node."""
        share, size = self._policy.max_quarantined, self.size
        return max(min(max(int(share * size), 1), size - 1, MOST_HELD), 0) if share else 0

    def standing_of(self, node: str) -> tuple[float, Charge | None]:
        """Its score, from 1 down to the 0 of a quarantine, and what a suspect is suspected of."""
        if node in self.faults:
            return 0, charge_of_faults(self.faults[node], self.pool_seen_on(node))
        if node in self.held or node in self.accused:
            return 0, None
        case = case_against(self.cluster, node, self._jury.outcomes)
        return max(1 - case.weight, 0), charge_of_case(case) if case.weight >= _SUSPECT else None

    def score(self, now: float) -> float:
        """The share of its nodes that are sound, times that of its runners that did as usual."""
        unsound = self.faults.keys() | self.held.keys() | self.accused.keys()
        sound = 1 - len(unsound) / max(self.size, len(unsound), 1)
        return sound * self._jury.reliability(self.cluster, now)

    def suspects(self) -> Collection[str]:
        """Those that show a fault, and then those that failed last."""
        latest = islice(self._jury.outcomes.latest(self.cluster), _LATEST)
        return dict.fromkeys([*self.faults, *(o.node for o in latest if o.ending != Ending.PASSED)])

    def pool_seen_on(self, node: str) -> str | None:
        history = self._jury.outcomes.on_node(self.cluster, node)
        return history[-1].pool if history else None

    def review(self, nodes: Mapping[str, Node] | None, policy: Health, now: float) -> None:
        """`nodes` is None while the cluster is out of sight."""
        due = now - self._scanned_at >= _SCAN_TICKS * self._timings.tick
        if nodes is not None and due:
            if nodes is not self.nodes or policy is not self._policy:
                self._scan(nodes, policy, now)
            self._scanned_at = now
            self._accuse_the_faulty(now)
            self._forget_the_gone(now)
        self._policy = policy
        if self.accused:
            for node in list(self.accused)[: max(self.cap - len(self.held), 0)]:
                self.confine(node, self.accused[node], now)

    def hear_case(self, node: str, case: Case) -> None:
        if node in self.faults:
            return
        if not case.is_proven:
            self.accused.pop(node, None)
        elif node not in self.held and len(self.accused) < _MOST_ACCUSED:
            self.accused[node] = charge_of_case(case)

    def confine(self, node: str, charge: Charge, now: float) -> None:
        before, self_made = self.records.get(node), charge.cause is Cause.OPERATOR
        strikes = before.strikes + (before.released_at is not None) if before else 1
        name = sha256(f"{self.cluster}/{node}/{now}".encode()).hexdigest()[:16]
        report = before.report if before else Report(name, now, due_at=now)
        probe_at = None if self_made else now + self._wait(strikes)
        uid = self.nodes[node].uid if node in self.nodes else ""
        self.accused.pop(node, None)
        self.news.append(f"node {node} of {self.cluster} is in quarantine: {charge.summary}")
        self.put(Quarantine(self.cluster, node, uid, charge, now, probe_at, report, strikes))

    def hear_probe(self, node: str, problem: str | None, now: float) -> None:
        if (record := self.held.get(node)) is None or record.probe_at is None:
            return
        if problem := problem or next((fault.what for fault in self.faults.get(node, ())), None):
            self.put(replace(record, probe_at=now + self._wait(record.strikes), probe_note=problem))
        else:
            self.release(node, now)

    def release(self, node: str, now: float) -> None:
        """It starts with a clean slate. A fault that it still shows brings it back."""
        self._jury.outcomes.forget_node(self.cluster, node)
        if node in self._faulty_since:
            self._faulty_since[node] = now
        self.news.append(f"node {node} of {self.cluster} is readmitted")
        self.put(replace(self.records[node], released_at=now, probe_at=None, probe_note=None))
        released = [q for q in self.records.values() if q.released_at]
        for record in sorted(released, key=lambda q: q.since)[:-_MOST_REMEMBERED]:
            self._drop(record.node)

    def put(self, record: Quarantine) -> None:
        self.records[record.node] = self._changes[record.key] = record

    def take_changes(self) -> dict[str, Quarantine | None]:
        changes, self._changes = self._changes, {}
        return changes

    def _wait(self, strikes: int) -> float:
        return doubling(self._timings.quarantine, strikes, most=_LONGEST_WAIT)

    def _scan(self, nodes: Mapping[str, Node], policy: Health, now: float) -> None:
        for name in list(self._replaced(nodes)):
            self._jury.outcomes.forget_node(self.cluster, name)
            self.accused.pop(name, None)
            self._faulty_since.pop(name, None)
            self._drop(name)
        suspects = (node for node in nodes.values() if node.conditions or node.unhealthy_devices)
        found = ((node.name, faults_of(node, policy.conditions, now)) for node in suspects)
        self.nodes, self.faults = nodes, {name: faults for name, faults in found if faults}
        self._faulty_since = {name: self._faulty_since.get(name, now) for name in self.faults}
        self.accused = {
            name: charge
            for name, charge in self.accused.items()
            if (name in nodes or not nodes)
            and (charge.cause is not Cause.FAULT or name in self.faults)
        }

    def _replaced(self, nodes: Mapping[str, Node]) -> Iterator[str]:
        """Names that now belong to another machine."""
        for name, node in nodes.items():
            known = self.nodes.get(name) or self.records.get(name)
            if known and known.uid and known.uid != node.uid:
                yield name

    def _accuse_the_faulty(self, now: float) -> None:
        held = self.held
        for node, since in self._faulty_since.items():
            lasting = now - since >= self._timings.node_fault
            if lasting and node not in held and len(self.accused) < _MOST_ACCUSED:
                self.accused[node] = charge_of_faults(self.faults[node], self.pool_seen_on(node))

    def _forget_the_gone(self, now: float) -> None:
        timings = self._timings
        missing = (node for node in self.held if node not in self.nodes)
        self._missing_since = {node: self._missing_since.get(node, now) for node in missing}
        patience = timings.node_gone if self.nodes else timings.node_memory
        for node, record in list(self.records.items()):
            gone = now - self._missing_since.get(node, now) >= patience
            if gone or now - (record.released_at or now) >= timings.node_memory:
                self._drop(node)

    def _drop(self, node: str) -> None:
        if record := self.records.pop(node, None):
            self._jury.outcomes.forget_node(self.cluster, node)
            self._changes[record.key] = None
