"""Reads a job's steps in order, following the local actions and scripts that they call."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from autoscaler.fleet.tree import Map, as_map, as_seq
from autoscaler.portability.actions import KEY_INPUTS, action_signs
from autoscaler.portability.calls import find_action, find_script, folder_of, is_expected
from autoscaler.portability.document import Document, Value, values
from autoscaler.portability.expressions import Contexts, may_hold
from autoscaler.portability.findings import Event, Login, Place, Sign, Tie, finding
from autoscaler.portability.keys import keys
from autoscaler.portability.repository import Checkout
from autoscaler.portability.rules import LintRule
from autoscaler.portability.scripts import ScriptCall, code_signs, pulled, script_signs, text_signs

_MAX_DEPTH = 30
_SCRIPT_INPUT = re.compile(r"(?:^|[-_]|inline)(?:run|script|commands?|cmd)$", re.IGNORECASE)
_PROSE_INPUT = re.compile(r"(?:^|[-_])(?:body|message|title|description|text)$", re.IGNORECASE)
_OTHER_LANGUAGE = re.compile(r"python|node|perl|ruby")


def located(document: Document, value: Value, signs: Iterable[tuple[int, Sign]]) -> list[Event]:
    found = list(signs)
    locate = document.locator(value) if found else None
    return [(locate(offset), sign) for offset, sign in found if locate]


def settings(document: Document, parent: Map, *names: str) -> Iterator[Event]:
    for value in values(parent, *names):
        yield from located(document, value, text_signs(value.name, value.text))


def defaults(document: Document, inputs: object) -> Iterator[Event]:
    for spec in as_map(inputs).values():
        yield from settings(document, as_map(spec), "default")


def image(document: Document, parent: Map, key: str, has_login: bool = False) -> Iterator[Event]:
    """Yields the cloud uses of an image that the runner itself pulls, before any step."""
    for value in values(parent, key):
        signs = ((at, s if has_login else pulled(s)) for at, s in text_signs("", value.text))
        early = ((at, s._replace(before_steps=True)) for at, s in signs if isinstance(s, Tie))
        yield from located(document, value, early)


class StepReader:
    """Collects the cloud uses and logins of steps, reading each called file only once."""

    def __init__(self, repository: Checkout) -> None:
        self._repository = repository
        self._read: dict[tuple[str, str], list[Event]] = {}
        self._depth = 0

    def has_read(self, file: str) -> bool:
        return any(file == read for read, _ in self._read)

    def steps(
        self, document: Document, parent: Map, run_defaults: Map, contexts: Sequence[Contexts]
    ) -> Iterator[Event]:
        for step in map(as_map, as_seq(parent, "steps")):
            if not may_hold(step.get("if"), contexts):
                continue
            yield from settings(document, step, "env")
            how = run_defaults | step
            folder = folder_of(how.get("working-directory"))
            for value in values(step, "run"):
                if _OTHER_LANGUAGE.match(str(how.get("shell"))):
                    yield from located(document, value, code_signs(value.text))
                else:
                    yield from self._shell(document, value, folder)
            if isinstance(step.get("uses"), str):
                yield from self._uses(document, step)

    def inputs(self, document: Document, parent: Map, action: str = "") -> Iterator[Event]:
        for value in values(parent, "with"):
            if action == "actions/github-script":
                yield from located(document, value, code_signs(value.text))
            elif cloud := KEY_INPUTS.get((action, value.name)):
                yield from located(document, value, keys(value.name, value.text, cloud))
            elif _SCRIPT_INPUT.search(value.name):
                yield from self._shell(document, value, "")
            elif not _PROSE_INPUT.search(value.name):
                yield from located(document, value, text_signs(value.name, value.text))

    def action(self, file: str) -> list[Event]:
        def read(document: Document) -> Iterator[Event]:
            runs = as_map(document.data.get("runs"))
            yield from defaults(document, document.data.get("inputs"))
            yield from image(document, runs, "image")
            yield from settings(document, runs, "env", "args")
            yield from self.steps(document, runs, Map(), [{}])

        return self._once(file, "", read)

    def script(self, file: str, folder: str = "") -> list[Event]:
        return self._once(file, folder, lambda d: self._shell(d, Value("", d.text, 0), folder))

    def _once(
        self, file: str, folder: str, read: Callable[[Document], Iterator[Event]]
    ) -> list[Event]:
        """Reads a file once and drops repeated events, so that no web of calls can make the list
        long.
        """
        if (file, folder) not in self._read:
            if self._depth >= _MAX_DEPTH:
                message = f"it is called over {_MAX_DEPTH} files deep"
                return [finding(LintRule.NOT_FOLLOWED, Place(file, 1), message, "Lint it by name.")]
            self._read[file, folder] = []  # ends a cycle
            self._depth += 1
            self._read[file, folder] = list(dict.fromkeys(read(self._repository.read(file))))
            self._depth -= 1
        return self._read[file, folder]

    def _uses(self, document: Document, step: Map) -> Iterator[Event]:
        uses, place = step["uses"], document.place(step, "uses")
        action = uses.partition("@")[0].lower()
        by_name = ((place, sign) for sign in action_signs(action, as_map(step.get("with"))))
        if uses.startswith("docker://"):
            yield from image(document, step, "uses")
        elif not uses.startswith(("./", "../")):
            yield from by_name
        elif file := find_action(self._repository, uses):
            yield from self.action(file)
            if "steps" not in as_map(self._repository.read(file).data.get("runs")):
                yield from by_name  # its code is not read
        else:
            yield missing(place, uses)
            yield place, Login(None, "other")
        yield from self.inputs(document, step, action)

    def _shell(self, document: Document, value: Value, folder: str) -> Iterator[Event]:
        if not (signs := list(script_signs(value.text))):
            return
        locate, own = document.locator(value), posixpath.dirname(document.file)
        for offset, sign in signs:
            if not isinstance(sign, ScriptCall):
                yield locate(offset), sign
                continue
            # A path that starts with a variable mostly starts from the caller's own folder.
            folders = (own, folder, "") if sign.path.startswith("$") else (folder, "", own)
            if file := find_script(self._repository, sign, folders):
                yield from self.script(file, folder)
            elif is_expected(sign):
                yield missing(locate(offset), sign.path)


def missing(place: Place, path: str) -> Event:
    path = re.sub(r"\${2,}", "$(...)", path)
    why = "depends on a variable, and was not found" if "$" in path else "is not in the repository"
    return finding(LintRule.NOT_FOLLOWED, place, f"'{path}' {why}", subject=path)
