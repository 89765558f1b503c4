"""The docs stay in step with the code."""

import re
import subprocess
import sys

import pytest

from autoscaler.fleet import check_fleet
from autoscaler.scheduling.reasons import Reason, Wait
from tests.support.programs import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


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
