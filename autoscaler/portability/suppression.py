"""Reads the comments that suppress a finding: `# autoscaler: ignore[RULE]`."""

import re
from collections.abc import Iterator

from autoscaler.errors import suggest
from autoscaler.portability.document import Document
from autoscaler.portability.findings import LintFinding, Place, finding
from autoscaler.portability.rules import LintRule

_COMMENT = re.compile(r"(?:^|\s)#\s*autoscaler:\s*ignore(-file)?(?![\w-]) ?(?:\[([^\]]*)\]?)?")


class Suppressions:
    """The suppression comments of one file, and the lines that each covers."""

    def __init__(self, document: Document) -> None:
        self.mistakes: list[LintFinding] = []
        self._lines: dict[str, set[int]] = {rule: set() for rule in LintRule}
        self._everywhere: set[str] = set()
        for number, line in enumerate(document.lines, 1):
            if not (comment := _COMMENT.search(line)):
                continue
            listed = comment[2] is not None
            for name in re.split(r"[,\s]+", comment[2].strip(", ")) if listed else LintRule:
                if name not in self._lines:
                    place, message = Place(document.file, number), f"'{name}' is not a rule"
                    fix = suggest(name, self._lines)
                    self.mistakes.append(
                        finding(LintRule.BAD_SUPPRESSION, place, message, fix, name)
                    )
                elif comment[1]:
                    self._everywhere.add(name)
                elif number not in self._lines[name]:
                    self._lines[name].update(_reach(document.lines, number))

    def covers(self, found: LintFinding) -> bool:
        return found.rule in self._everywhere or found.place.line in self._lines[found.rule]


def _reach(lines: list[str], first: int) -> Iterator[int]:
    """Yields the lines covered: the comment's line of code or the next, and all nested under it."""
    indent, continued = None, False
    for number in range(first, len(lines) + 1):
        line = lines[number - 1]
        if (code := line.lstrip()) and not code.startswith("#"):
            depth = len(line) - len(code)
            if indent is not None and depth <= indent and not continued:
                return
            indent, continued = depth if indent is None else indent, code.endswith("\\")
        yield number
