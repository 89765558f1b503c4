"""Assembles a fleet file from imported scale sets, and validates it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from autoscaler.errors import UserError
from autoscaler.fleet import Fleet, check_fleet
from autoscaler.fleet.addresses import GitHubScope
from autoscaler.fleet.names import kubernetes_name
from autoscaler.fleet.schema.arc import Arc
from autoscaler.manifests.manifest import without_blanks
from autoscaler.manifests.policy import violations
from autoscaler.manifests.references import references_of
from autoscaler.migration.importing import shortening
from autoscaler.migration.importing.allowances import privileges
from autoscaler.migration.importing.documents import InputFile
from autoscaler.migration.importing.drafts import Draft, draft
from autoscaler.migration.importing.layers import beyond, shared
from autoscaler.migration.importing.merging import Members, by_runner_group, merged
from autoscaler.migration.importing.notes import Note, NoteKind, Notes, UnimportableError
from autoscaler.migration.importing.redaction import REDACTED, Redactor
from autoscaler.migration.importing.scale_sets import Found, ImportedScaleSet, find
from autoscaler.migration.importing.shortening import Entry, take_common, with_own_keys
from autoscaler.migration.importing.text import fleet_text

DEFAULT_GROUP = "multicloud"


@dataclass(frozen=True)
class Imported:
    """The result of an import: the fleet file, each pool's source scale sets, and notes."""

    text: str
    fleet: Fleet
    pools: dict[str, list[ImportedScaleSet]]
    notes: list[Note]


def import_fleet(
    sources: Sequence[InputFile],
    runner_group: str = DEFAULT_GROUP,
    prefixes: Sequence[str] | None = None,
) -> Imported:
    notes = Notes()
    drafts = list(_drafts(find(sources, notes), notes))
    if not drafts:
        reasons = (
            f"\n  {', '.join(note.subjects)}: {note.message}"
            for note in notes
            if note.kind is NoteKind.LEFT_OUT
        )
        raise UserError(
            "there is no scale set to import. Give the output of 'kubectl get "
            f"autoscalingrunnersets -A -o yaml', or gha-runner-scale-set values.{''.join(reasons)}"
        )
    assembly = _Assembly(drafts, runner_group, notes)
    text = fleet_text(assembly.fleet(merged(drafts, prefixes)))

    report = check_fleet(text.encode(), "fleet.yaml")
    if report.fleet is None:
        causes = (f"\n  {p.key}: {p.message}. {p.fix}" for p in report.problems)
        raise UserError(f"these scale sets make no valid fleet. Mend the input:{''.join(causes)}")
    refusals = violations(report.fleet)
    for refusal in refusals:
        notes.add(
            NoteKind.TO_DO, f"The policy refuses it: {refusal.cause}. {refusal.fix}", refusal.place
        )
    for problem in report.problems:
        if all(problem.fix != refusal.fix for refusal in refusals):
            notes.add(NoteKind.TO_DO, f"{problem.message}. {problem.fix}", problem.key)
    _note_references(report.fleet, notes)
    return Imported(text, report.fleet, dict(sorted(assembly.origins.items())), list(notes))


def _drafts(found: Found, notes: Notes) -> Iterator[Draft]:
    hosts = Counter(each.scope.host for each in found.scale_sets)
    for each in found.scale_sets:
        try:
            if each.scope.host != hosts.most_common(1)[0][0]:
                raise UnimportableError(
                    "a fleet serves one GitHub host. Import it into another fleet."
                )
            yield draft(each, found.config_maps[each.cluster], notes)
        except UnimportableError as error:
            notes.add(NoteKind.LEFT_OUT, f"The whole scale set: {error}", str(each))


def _note_references(fleet: Fleet, notes: Notes) -> None:
    for cluster in fleet.clusters:
        for namespace, pools in fleet.namespaces(cluster).items():
            offers = (fleet.terms[pool][cluster] for pool in pools)
            for kind, names in references_of(offers).items():
                message = f"In the namespace {namespace}, create each {kind}: {', '.join(names)}."
                notes.add(NoteKind.TO_DO, message, cluster)


class _Assembly:
    def __init__(self, drafts: Sequence[Draft], runner_group: str, notes: Notes) -> None:
        self.origins: dict[str, list[ImportedScaleSet]] = {}
        self._sets = [each.scale_set for each in drafts]
        self._group, self._notes = runner_group, notes
        self._pools: dict[str, Entry] = {}
        self._offers: dict[str, dict[str, Entry]] = {each.cluster: {} for each in self._sets}

    def fleet(self, pools: Sequence[Members]) -> Entry:
        targets: dict[str | None, Entry] = {}
        for scope, _ in Counter(each.scope for each in self._sets).most_common():
            name = (
                _unused(re.sub(r"\W+", "-", scope.name), list(map(str, targets)))
                if targets
                else None
            )
            own = [pool for pool in pools if pool[0].scale_set.scope == scope]
            targets[name] = self._target(name, scope, own)
        self._notes.add(
            NoteKind.CHANGED,
            "Unless it says otherwise, a runner's pod gets the runtime's seccomp profile, "
            "no service links, and protection from node autoscalers.",
        )
        self._notes.add(
            NoteKind.TO_DO,
            "'render --out' keeps runners from private addresses and cloud metadata. "
            "List what jobs need there under each cluster's 'network'.",
        )
        self._notes.add(
            NoteKind.TO_DO,
            "Runners move to new namespaces and service accounts. "
            "Bind any cloud role or RBAC that the old ones had to those.",
        )
        if any(each.runner_group.casefold() != "default" for each in self._sets):
            message = "If a workflow's runs-on names a runner group, its pool must be in that one."
            self._notes.add(NoteKind.TO_DO, message)
        github = targets.pop(None) | without_blanks({"targets": targets})
        pool_defaults = take_common(self._pools.values(), shortening.POOL_DEFAULTS)
        return without_blanks(
            {
                "version": 1,
                "github": github,
                "defaults": without_blanks({"pool": pool_defaults}),
                "clusters": {name: self._cluster(name) for name in sorted(self._offers)},
                "pools": dict(sorted(self._pools.items())),
            }
        )

    def _target(self, target: str | None, scope: GitHubScope, pools: list[Members]) -> Entry:
        """Build one GitHub target and its pools.

        The new scale sets get other names or runner groups than the stock ones, or ARC would delete
        them along with its own.
        """
        if scope.kind == "repos":
            taken = {each.name for each in self._sets if each.scope == scope}
            for pool in pools:
                self._add_pool(pool, {"github_target": target}, taken)
            return {"url": scope.url}
        stock = {each.runner_group for each in self._sets if each.scope == scope}
        groups: list[str] = []
        for group_pools in by_runner_group(pools):
            old = sorted({member.scale_set.runner_group for pool in group_pools for member in pool})
            group = f"{self._group}-{old[0]}" if groups else self._group
            groups.append(group := _unused(group, [*stock, *groups]))
            message = f"Create the runner group '{group}', with the access of: {', '.join(old)}."
            self._notes.add(NoteKind.TO_DO, message, scope.url)
            place = {"github_target": target, "runner_group": group if groups[1:] else None}
            taken = set()
            for pool in group_pools:
                self._add_pool(pool, place, taken)
        return {"url": scope.url, "runner_group": groups[0]}

    def _add_pool(self, members: Members, place: Entry, taken: set[str]) -> None:
        """Add one pool and its offers. `taken` holds the scale set names in its runner group."""
        sets = [member.scale_set for member in members]
        wanted = re.sub(r"[^\w.-]+", "-", sets[0].name, flags=re.ASCII).strip("._-")[:80] or "pool"
        others = {each.name for each in self._sets} - {each.name for each in sets}
        name = _unused(wanted, [*self._pools, *others])
        set_name = _unused(sets[0].name, [*taken, *others])
        taken.add(set_name)
        labels = {label.casefold(): label for s in sets for label in (s.name, *s.labels)}
        labels.pop(set_name.casefold(), None)
        self.origins[name] = sets
        if len(sets) > 1:
            self._notes.add(NoteKind.MERGED, f"Into the pool {name}.", *map(str, sets))
        if name != wanted:
            message = f"It differs from another of its name, so it is the pool {name}."
            self._notes.add(NoteKind.CHANGED, message, *map(str, sets))

        keys, mode = members[0].keys, members[0].keys.get("container_mode")
        pods = self._redacted(name, {m.scale_set.cluster: m.pods for m in members})
        common = shared(list(pods.values()))
        self._pools[name] = without_blanks(
            {
                "resources": keys["resources"],
                "scale_set_name": set_name if set_name != name else None,
                "labels": list(labels.values()),
                "min_idle": sum(each.min_runners for each in sets) or None,
                **place,
                **keys,
                **privileges([pod for each in pods.values() for pod in each.values()]),
                **with_own_keys(common, mode, of_pool=True),
            }
        )
        for cluster, own in pods.items():
            caps = [each.max_runners for each in sets if each.cluster == cluster]
            cap = {} if None in caps else {"max_runners": sum(filter(None, caps))}
            rest = with_own_keys(beyond(own, common), mode, of_pool=False)
            self._offers[cluster][name] = cap | rest

    def _redacted(self, pool: str, pods: dict[str, Any]) -> dict[str, Any]:
        redactor = Redactor(f"{kubernetes_name(pool)}-env")
        pods = {cluster: redactor.redact(own) for cluster, own in pods.items()}
        if variables := ", ".join(sorted(redactor.variables)):
            message = f"Values that look secret. Put them into '{redactor.secret}': {variables}."
            self._notes.add(NoteKind.LEFT_OUT, message, pool)
        if keys := ", ".join(sorted(redactor.blanked)):
            message = f"Text that looks secret, in {keys}. Replace '{REDACTED}' with a variable."
            self._notes.add(NoteKind.LEFT_OUT, message, pool)
        return pods

    def _cluster(self, name: str) -> Entry:
        offers, usual = dict(sorted(self._offers[name].items())), Arc()
        controller = next(
            (s.controller for s in self._sets if s.cluster == name and s.controller), {}
        )
        versions = (s.arc_version for s in self._sets if s.cluster == name)
        given = {
            "version": next(filter(None, versions), None),
            "namespace": controller.get("namespace"),
            "service_account": controller.get("name"),
        }
        arc = {key: str(v) for key, v in given.items() if v and v != getattr(usual, key)}
        choice = take_common(offers.values(), shortening.CLUSTER_KEYS)
        return without_blanks({"skip": ["arc"], "arc": arc, **choice, "pools": offers})


def _unused(name: str, taken: Collection[str]) -> str:
    folded = {each.casefold() for each in taken}
    candidates = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(each for each in candidates if each.casefold() not in folded)
