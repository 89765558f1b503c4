"""The docs stay in step with the code."""

import re
import subprocess
import sys
from itertools import takewhile

import pytest
from typer.main import get_command

from autoscaler.cli.app import app
from autoscaler.fleet import check_fleet
from autoscaler.scheduling.reasons import Reason, Wait
from tests.support.programs import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
MANUAL = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("guidelines/*.md")]
CLI = get_command(app)


@pytest.mark.parametrize(
    ("script", "page"), [("fleet_reference", "fleet-reference"), ("metric_reference", "metrics")]
)
def test_the_references_are_current(script, page):
    generated = subprocess.check_output([sys.executable, ROOT / f"scripts/{script}.py"])

    assert (ROOT / f"docs/reference/{page}.md").read_bytes() == generated, "run 'make docs'"


def test_the_guides_fleet_is_valid():
    text = (ROOT / "docs/how-to/fleet.md").read_text().split("```yaml\n")[1].split("```")[0]

    assert check_fleet(text.encode(), "fleet.md").problems == ()


def test_every_reason_code_is_explained():
    page = (ROOT / "docs/concepts/scheduling.md").read_text()

    assert [code for code in (*Reason, *Wait) if f"`{code}`" not in page] == []


def test_the_index_lists_every_page():
    docs = ROOT / "docs"
    pages = {str(page.relative_to(docs)) for page in docs.rglob("*.md")} - {"README.md"}
    rows = re.findall(r"^\| \[.+?\]\((.+?)\)", (docs / "README.md").read_text(), re.MULTILINE)

    assert sorted(rows) == sorted(pages), "give each page one row in docs/README.md"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def leads_somewhere(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())

    assert [link for link in links if not leads_somewhere(*link)] == []


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_commands_and_flags_shown_exist(page):
    assert unknown_commands_and_flags(page.read_text()) == []


@pytest.mark.parametrize(
    ("text", "unknown"),
    [
        ("Run `autoscaler cluster drain lab --wait`.", []),
        ("Run `autoscaler stats`.", ["autoscaler stats"]),
        ("Run `autoscaler cluster\nempty lab`.", ["autoscaler cluster empty"]),
        ("Run `autoscaler status --wait`.", ["autoscaler status --wait"]),
        ("Run `render --out DIR --fast`.", ["autoscaler render --fast"]),
        ("Run `credits spend`.", ["autoscaler credits spend"]),
        ("```sh\n.venv/bin/autoscaler demo \\\n  --fast=1\n```", ["autoscaler demo --fast"]),
        ("```sh\nA=1 autoscaler status | grep --color x  # --fast\n```", []),
        ("```sh\nautoscaler status  # or\nautoscaler stats\n```", ["autoscaler stats"]),
        ("```sh\nkubectl -n autoscaler exec x -- autoscaler stats\n```", ["autoscaler stats"]),
        ("```sh\nautoscaler maintenance run -- ./hook --fast\n```", []),
    ],
)
def test_a_command_or_flag_that_does_not_exist_is_noticed(text, unknown):
    assert unknown_commands_and_flags(text) == unknown


def unknown_commands_and_flags(text):
    return [unknown for words in commands_shown(text) for unknown in unknown_in(words)]


def commands_shown(text):
    """The arguments of each call in a shell block or a code span. A span may omit `autoscaler`."""
    fenced = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
    lines = [
        line
        for language, block in fenced.findall(text)
        if language in ("sh", "console", "yaml")
        for line in block.replace("\\\n", " ").splitlines()
    ]
    for span in re.findall(r"`([^`]+)`", fenced.sub("", text)):
        words = span.split()
        lines.append(" ".join(["autoscaler", *words] if words[0] in CLI.commands else words))
    start = r"(?:^|[|;&(]|\$ |-- |run: |python -m )\s*(?:\w+=(?:\$\(.*?\)|\S*) +)*(?:\S*bin/)?"
    for line in lines:
        for call in re.finditer(start + r"autoscaler (?=([^|;&)#]*))", line):
            arguments = re.sub(r"\"[^\"]*\"?|'[^']*'?", "TEXT", call[1]).split()
            yield list(takewhile(lambda word: word != "--", arguments))


def unknown_in(arguments):
    command, name = CLI, "autoscaler"
    for word in arguments:
        if re.match(r"--?[a-z]", word):
            flag = word.partition("=")[0]
            flags = {opt for each in command.params for opt in (*each.opts, *each.secondary_opts)}
            if flag not in {*flags, "-h", "--help"}:
                yield f"{name} {flag}"
        elif hasattr(command, "commands"):
            if not word[0].islower():  # a placeholder, such as COMMAND or ...
                return
            name = f"{name} {word}"
            if word not in command.commands:
                yield name
                return
            command = command.commands[word]
