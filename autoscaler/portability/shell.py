"""Splits a shell script into simple commands, without its comments.

A workflow's scripts hold ${{ }} and may be PowerShell, so a strict parser would refuse many.
This accepts any text.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from autoscaler.portability.expressions import EXPRESSION

_MAX_DEPTH = 30
_BLANK = re.compile(r"(?:[ \t]|\\\n|`\n(?=[ \t]+-))+|#[^\n]*")
_HEREDOC = re.compile(r"<<-?[ \t]*\\?['\"]?([A-Za-z_][\w-]*)['\"]?")
_REDIRECT = re.compile(r"\d?>&[\d-]|[\d&]?>>?|<(?!\()")
_SEPARATOR = re.compile(r"&&|\|\||[;&|\n()]")
_WHOLE = rf"{EXPRESSION.pattern}|\$\(\([^()]*\)\)|\$\{{[^{{}}()\n]*\}}|\\."
_BARE = re.compile(rf"{_WHOLE}|'[^']*'|[^\s;&|()<>\"'`$\\]+|[$'](?!\()", re.DOTALL)
_QUOTED = re.compile(rf"{_WHOLE}|[^\"`$\\]+|\$(?!\()", re.DOTALL)


class Word(NamedTuple):
    """One word of a shell command, with its offset in the script."""

    offset: int
    raw: str
    """As written, but with each command that it substitutes blanked out by dollar signs."""

    @property
    def text(self) -> str:
        return self.raw.replace('"', "").replace("'", "")


@dataclass
class ShellCommand:
    """One simple shell command, with its here-documents and where its output goes."""

    words: list[Word] = field(default_factory=list)
    heredocs: list[Word] = field(default_factory=list)
    output: str | None = None
    """The file that it writes to; '|' if another command takes what it prints."""


def commands(script: str) -> list[ShellCommand]:
    lexer = _Lexer(script)
    lexer.read(None, 0)
    return [command for command in lexer.commands if command.words]


class _Lexer:
    def __init__(self, text: str) -> None:
        self.commands: list[ShellCommand] = []
        self._text, self._at = text, 0
        self._awaited: list[tuple[str, ShellCommand]] = []

    def read(self, closer: str | None, depth: int) -> None:
        printed = "|" if closer else None
        command, brackets, in_array = ShellCommand(output=printed), 0, False
        while self._at < len(self._text):
            if self._take(_BLANK):
                continue
            if self._text[self._at] == closer and not brackets:
                self._at += 1
                break
            if heredoc := self._take(_HEREDOC):
                self._awaited.append((heredoc[1], command))
            elif self._text.startswith("<<<", self._at):
                self._at += 3
            elif redirect := self._take(_REDIRECT):
                if redirect[0].endswith(">"):
                    self._take(_BLANK)
                    command.output = self._word(closer, depth).text
            elif separator := self._take(_SEPARATOR):
                mark = separator[0]
                brackets = max(0, brackets + (mark == "(") - (mark == ")"))
                if not in_array and self._text.endswith("=(", 0, self._at):
                    in_array = True  # its items are data, and no command
                    command.words.insert(0, Word(separator.start(), "declare"))
                if in_array := in_array and mark != ")":
                    continue
                command.output = "|" if mark == "|" else command.output
                self.commands.append(command)
                command = ShellCommand(output=printed)
                if mark == "\n":
                    self._read_heredocs()
            elif (word := self._word(closer, depth)).raw:
                command.words.append(word)
            else:
                self._at += 1
        self.commands.append(command)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match

    def _word(self, closer: str | None, depth: int) -> Word:
        start, parts, quoted = self._at, [], False
        while self._at < len(self._text):
            here, letter = self._at, self._text[self._at]
            if not quoted and self._text.startswith("\\\n", here):
                break
            if match := self._take(_QUOTED if quoted else _BARE):
                parts.append(match[0])
            elif letter == '"':
                quoted, self._at = not quoted, here + 1
                parts.append(letter)
            elif letter in "$`" and letter != closer and depth < _MAX_DEPTH:
                self._at += 1 if letter == "`" else 2
                self.read("`" if letter == "`" else ")", depth + 1)
                parts.append("$" * (self._at - here))
            else:
                break
        return Word(start, "".join(parts))

    def _read_heredocs(self) -> None:
        for delimiter, command in self._awaited:
            last = re.compile(rf"^[ \t]*{delimiter}[ \t]*$|\Z", re.MULTILINE)
            if end := last.search(self._text, self._at):
                command.heredocs.append(Word(self._at, self._text[self._at : end.start()]))
                self._at = end.end()
        self._awaited.clear()
