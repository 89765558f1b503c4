"""Finds a shell script's cloud uses and logins, and the other scripts that it runs."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from autoscaler.portability.addresses import addresses
from autoscaler.portability.findings import Login, Sign, Tie
from autoscaler.portability.keys import keys
from autoscaler.portability.rules import LintRule
from autoscaler.portability.shell import ShellCommand, Word, commands
from autoscaler.portability.tools import METADATA_TOOLS, TOOLS, tool_signs

SUFFIXES = (".sh", ".bash", ".ps1")

_MAX_DEPTH = 5
_ASSIGNMENT = re.compile(r"(?:\$env:)?([\w-]+)\+?=")
_BEFORE_PROGRAM = re.compile(
    r"if|then|else|elif|do|while|until|!|\{|time|sudo|env|exec|eval|nohup|nice|xargs|timeout"
    r"|\w{0,20}retr(?:y|ies)\w{0,20}|-.*|\d+[smh]?|\$[^/]*|[\w-]+\+?=.*",
    re.DOTALL,
)
_SHELLS = {"bash", "sh", "zsh", "dash", "pwsh", "powershell"}
_PRINTERS = re.compile(r"echo|printf|cat|Write-\w+|(?:log_?)?(?:info|warn|error)|log|die|usage")
_READ_BY_PEOPLE = re.compile(r"^/dev/|STEP_SUMMARY|\.md$")
_COMPARERS = {"[", "[[", "test", "grep", "case", "iptables", "ip6tables"}
_PULLERS = {"docker", "podman", "nerdctl", "crane", "skopeo"}
_KEPT_FOR_LATER = re.compile(r"=[\"'](aws|gcloud|gsutil|az) ([a-z]\w*)")
_LABEL = re.compile(r"(?:runner|runs.on|labels?)$", re.IGNORECASE)
_COMMENT = re.compile(r"(?:^|(?<=\s))(?:#|//\s).*")


class ScriptCall(NamedTuple):
    """A command that may run one of the repository's scripts."""

    path: str
    folders: tuple[str, ...]
    """The last few `cd` targets, latest first. Several are kept, as a subshell's `cd` does not
    last.
    """


def text_signs(name: str, text: str) -> Iterator[tuple[int, Sign]]:
    """Yields the cloud uses and logins in a value that is not a script."""
    if name.upper() == "AWS_WEB_IDENTITY_TOKEN_FILE":
        yield 0, Login("aws", "oidc", name)
    yield from keys(name, text)
    if name.upper() != "NO_PROXY":
        is_label = _LABEL.search(name) or "self-hosted" in text  # the fleet answers for those
        yield from (
            hit for hit in addresses(text) if hit[1].rule != LintRule.REGION or not is_label
        )


def code_signs(code: str) -> Iterator[tuple[int, Sign]]:
    """Returns the cloud uses and logins in code that is not shell, ignoring its comments."""
    return text_signs("", _COMMENT.sub(lambda comment: " " * len(comment[0]), code))


def script_signs(
    script: str, base: int = 0, depth: int = 0
) -> Iterator[tuple[int, Sign | ScriptCall]]:
    folders: tuple[str, ...] = ()
    for command in commands(script):
        words = _from_program(command.words)
        program = _name(words[0]) if words else ""
        if program in ("cd", "pushd") and words[1:]:
            folders = (words[-1].text, *folders[:3])
        if not _only_prints(program, command):
            for offset, sign in _command_signs(command, program, words):
                yield base + offset, sign
            if called := _called(program, words):
                yield base + called.offset, ScriptCall(called.text, folders)
            scripts = _inner_scripts(command) if depth < _MAX_DEPTH else []
            for inner in scripts:
                yield from script_signs(inner.raw, base + inner.offset, depth + 1)
            for data in (heredoc for heredoc in command.heredocs if heredoc not in scripts):
                yield from ((base + data.offset + at, sign) for at, sign in code_signs(data.raw))


def _name(word: Word) -> str:
    return word.text.rpartition("/")[2].removesuffix(".exe").removesuffix(".cmd")


def _from_program(words: Sequence[Word]) -> Sequence[Word]:
    starts = (n for n, word in enumerate(words) if not _BEFORE_PROGRAM.fullmatch(word.text))
    return words[next(starts, len(words)) :]


def _only_prints(program: str, command: ShellCommand) -> bool:
    shown = command.output is None or bool(_READ_BY_PEOPLE.search(command.output))
    # Printing can also set variables, as in `{ echo "A=b"; } >> "$GITHUB_ENV"`.
    sets = any(_ASSIGNMENT.match(word.text) or "::set-" in word.raw for word in command.words[1:])
    return shown and not sets and bool(_PRINTERS.fullmatch(program))


def _command_signs(
    command: ShellCommand, program: str, words: Sequence[Word]
) -> Iterator[tuple[int, Sign]]:
    arguments = [word.text for word in words[1:]]
    pulls = program in _PULLERS and not {"pull", "push", "run", "copy"}.isdisjoint(arguments[:2])
    inline = _inline_script(command)
    for word in command.words if program not in _COMPARERS else ():
        if inline and word.offset + 1 == inline.offset:
            continue
        assigned = _ASSIGNMENT.match(word.raw, int(word.raw[0] in "\"'"))
        name, start = (assigned[1], assigned.end()) if assigned else ("", 0)
        for offset, sign in text_signs(name, word.raw[start:]):
            yield word.offset + start + offset, pulled(sign) if pulls else sign
        if assigned and (kept := _KEPT_FOR_LATER.match(word.raw, start - 1)):
            yield word.offset, Tie(LintRule.CLOUD_CLI, TOOLS[kept[1]], f"{kept[1]} {kept[2]}")
    if program in TOOLS and arguments:  # alone, it is a pattern of a `case`
        yield from ((words[0].offset, sign) for sign in tool_signs(program, arguments))
    elif program in METADATA_TOOLS:
        yield words[0].offset, Tie(LintRule.METADATA, METADATA_TOOLS[program], program)


def pulled(sign: Sign) -> Sign:
    """Marks a pull from ECR as needing a login. The other clouds' registries may be public."""
    if isinstance(sign, Tie) and (sign.rule, sign.cloud) == (LintRule.CLOUD_REGISTRY, "aws"):
        return sign._replace(needs_login=True)
    return sign


def _called(program: str, words: Sequence[Word]) -> Word | None:
    if program in ("source", "."):
        return words[1] if words[1:] else None
    if words and program not in _SHELLS | TOOLS.keys() and "/" in words[0].text:
        return words[0]
    # The shell may come later in the command, as in `docker exec box bash test.sh`.
    after = next((words[n + 1 :] for n, word in enumerate(words) if _name(word) in _SHELLS), ())
    paths = (w for w in after if w.text.endswith(SUFFIXES) or (program in _SHELLS and "/" in w.raw))
    return next((path for path in paths if " " not in re.sub(r"{{.*}}", "", path.raw[:500])), None)


def _inline_script(command: ShellCommand) -> Word | None:
    """Returns the script of `bash -c '...'`, if the command has one."""
    in_shell = False
    for flag, word in zip(command.words, command.words[1:], strict=False):
        in_shell = in_shell or _name(flag) in _SHELLS
        if in_shell and re.fullmatch(r"-[a-z]*c", flag.raw) and word.raw[0] in "\"'":
            return Word(word.offset + 1, word.raw[1:-1])
    return None


def _inner_scripts(command: ShellCommand) -> list[Word]:
    runs = any(_name(word) in _SHELLS for word in command.words)
    heredocs = command.heredocs if runs or (command.output or "").endswith(SUFFIXES) else []
    return [*filter(None, [_inline_script(command)]), *heredocs]
