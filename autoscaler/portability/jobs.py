"""Reads a workflow's jobs, including those of the local workflows that it calls."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from autoscaler.fleet.tree import Map, as_map, native
from autoscaler.portability.document import Document
from autoscaler.portability.expressions import UNKNOWN, Contexts, OneOf, distinct, may_hold, resolve
from autoscaler.portability.findings import Event, Place
from autoscaler.portability.inputs import input_values, triggers
from autoscaler.portability.labels import Request, requests
from autoscaler.portability.matrix import legs
from autoscaler.portability.repository import Checkout
from autoscaler.portability.services import Container, containers
from autoscaler.portability.steps import StepReader, defaults, image, missing, settings

_MAX_DEPTH = 10  # as GitHub's
_MAX_CALLS = 500


@dataclass(frozen=True)
class LintedJob:
    """One job of a workflow: the runners that it asks for, and its cloud uses and logins."""

    name: str
    """Prefixed with the names of the jobs that call it, as in `ci / build`."""
    workflow: str
    """The file of the top-level workflow."""
    place: Place
    """The place of its `runs-on`, or of the `uses` that leads to it."""
    requests: list[Request] | None
    """None if the job is defined in another repository."""
    events: list[Event]
    shared: list[Event]
    """Events from the workflow's own settings, which may be meant for another of its jobs."""
    has_id_token: bool
    containers: list[Container] = field(default_factory=list)


@dataclass(frozen=True)
class _Caller:
    files: tuple[str, ...] = ()
    name: str = ""
    place: Place | None = None
    inputs: dict[str, OneOf] | None = None
    has_id_token: bool = False


class JobReader:
    """Reads the jobs of a repository's workflows, following calls to its reusable workflows."""

    def __init__(self, repository: Checkout, steps: StepReader) -> None:
        self.called: set[str] = set()
        self._repository, self._steps, self._calls = repository, steps, 0

    def jobs(self, document: Document) -> list[LintedJob]:
        self._calls = 0
        # A caller in another repository may grant the token.
        caller = _Caller(has_id_token="workflow_call" in triggers(document))
        return list(self._jobs(document, caller))

    def _jobs(self, document: Document, caller: _Caller) -> Iterator[LintedJob]:
        workflow, files = document.data, (*caller.files, document.file)
        shared = list(settings(document, workflow, "env"))
        for trigger in triggers(document).values():
            shared += defaults(document, as_map(trigger).get("inputs"))
        inputs = input_values(document, caller.inputs)
        # An input's default can be overridden, so it is not enough to rule a step out.
        certain = {"inputs": UNKNOWN if caller.inputs is None else inputs}
        for key, job in as_map(workflow.get("jobs")).items():
            if not isinstance(job, Map) or not {"uses", "runs-on", "steps"} & job.keys():
                line = workflow["jobs"].origins[key].line
                document.reject(line, f"job '{key}' has no steps", "Check its indentation.")
                continue
            if not may_hold(job.get("if"), [certain]):
                continue
            strategy = job.get("strategy")
            matrix = strategy.get("matrix") if isinstance(strategy, Map) else strategy and UNKNOWN
            contexts: list[Contexts] = [
                {"inputs": inputs, "matrix": leg}
                for leg in legs(native(matrix), {"inputs": inputs})
            ]
            first = next(name for name in ("uses", "runs-on", "steps") if name in job)
            granted = job.get("permissions", workflow.get("permissions"))
            this = LintedJob(
                f"{caller.name}{key}",
                files[0],
                caller.place or document.place(job, first),
                None,
                list(settings(document, job, "env", "strategy", "secrets")),
                shared,
                caller.has_id_token if granted is None else _grants_id_token(granted),
            )
            if first == "uses":
                yield from self._call(document, job, this, files, contexts)
            else:
                asked = requests(native(job.get("runs-on")), contexts)
                cases: list[Contexts] = [{**leg, **certain} for leg in contexts]
                events = [*this.events, *self._own_events(document, job, cases)]
                own = list(containers(document, job))
                yield replace(this, requests=asked, events=events, containers=own)

    def _own_events(self, document: Document, job: Map, cases: list[Contexts]) -> Iterator[Event]:
        services = as_map(job.get("services"))
        for parent, key in [(job, "container"), *((services, name) for name in services)]:
            if isinstance(container := parent.get(key), Map):
                yield from image(document, container, "image", "credentials" in container)
                yield from settings(document, container, "env", "options", "credentials")
            else:
                yield from image(document, parent, key)
        run = Map()
        for holder in (document.data, job):
            run.update(as_map(as_map(holder.get("defaults")).get("run")))
        yield from self._steps.steps(document, job, run, cases)

    def _call(
        self,
        document: Document,
        job: Map,
        this: LintedJob,
        files: tuple[str, ...],
        contexts: list[Contexts],
    ) -> Iterator[LintedJob]:
        uses, place = str(job["uses"]), document.place(job, "uses")
        file, given = posixpath.normpath(uses), list(self._steps.inputs(document, job))
        self._calls += 1
        if not uses.startswith(("./", "../")):
            yield replace(this, events=[*this.events, *given])
        elif not self._repository.has(file):
            yield replace(this, events=[*this.events, *given, missing(place, uses)])
        elif file in files or len(files) >= _MAX_DEPTH or self._calls > _MAX_CALLS:
            message = f"the call of '{uses}' goes in a circle, too deep or too wide"
            document.reject(place.line, message, "Call fewer workflows from one another.")
        else:
            self.called.add(file)
            inputs = {
                name.lower(): OneOf(distinct(v for c in contexts for v in resolve(value, c)))
                for name, value in native(as_map(job.get("with"))).items()
            }
            caller = _Caller(files, f"{this.name} / ", this.place, inputs, this.has_id_token)
            shared = [*this.shared, *this.events, *given]
            for inner in self._jobs(self._repository.read(file), caller):
                yield replace(inner, shared=[*inner.shared, *shared])


def _grants_id_token(permissions: Any) -> bool:
    return bool(permissions == "write-all" or as_map(permissions).get("id-token") == "write")
