"""The Markdown comment that `autoscaler diff` writes."""

import json

import pytest
from markdown_it import MarkdownIt

from autoscaler.fleet import check_fleet
from autoscaler.gitops.diff import Explanation, explain, to_markdown
from autoscaler.gitops.diff.entries import DiffEntry
from tests.support.fleets import fleet_data

EMPTY = dict.fromkeys(Explanation.__dataclass_fields__, ())


def report(*arguments, **sections):
    return check_fleet(json.dumps(fleet_data(*arguments, **sections)).encode(), "fleet.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "@EVIL/team #1",
        "`EVIL` ``` <img src=EVIL>",
        "x\n\n# EVIL\r- [EVIL](https://a.example)",
        "EVIL\\",
        "\u202eEVIL\u2028EVIL | EVIL",
        "`" * 400 + "EVIL",
    ],
)
def test_a_files_text_stays_text(text):
    pod = {"metadata": {"annotations": {text: text}}, "spec": {"serviceAccountName": text}}
    new = report({"a": {"region": f"EVIL{text}"}}, {"cpu": {"runner_pod": pod}})

    page = to_markdown(explain(report(), new))

    tokens = [t for block in MarkdownIt().parse(page) for t in block.children or [block]]
    assert {token.type for token in tokens if "EVIL" in token.content} == {"code_inline"}
    assert page.replace("\n", "").isprintable()


def test_a_flood_hides_no_section_and_no_kind_of_privilege():
    flood = [DiffEntry("Flood", "é" * 400, n, "é" * 400, ("p" * 100,) * 50) for n in range(200)]
    last = DiffEntry("Allowance", "allow.privileged", None, True, ("sly",))

    page = to_markdown(Explanation(**dict.fromkeys(EMPTY, flood) | {"privileged": [*flood, last]}))

    assert len(page.encode()) < 65_536
    assert page.count("### ") == page.count("more do not fit") == len(EMPTY)
    assert page.index("[!CAUTION]") < page.index("`sly`") < page.index("Clusters touched")


@pytest.mark.parametrize(
    ("before", "after"),
    [("a" * 900 + "old", "a" * 900 + "NEW"), (["host"] * 90, ["host"] * 90 + ["NEW"])],
)
def test_the_difference_between_long_values_is_shown(before, after):
    assert "NEW" in to_markdown(
        Explanation(**EMPTY | {"other": [DiffEntry("", "k", before, after)]})
    )


@pytest.mark.heavy
def test_a_change_to_every_offer_of_a_large_fleet_fits_in_a_comment():
    def fleet(step):
        cluster = {"account": "pay", "capacity": {"cpu": 1000 * step}}
        pools = {f"pool-{n}": {"resources": {"cpu": n + step}} for n in range(50)}
        offers = {"pools": {pool: {} for pool in pools}}
        clusters = {f"c{n}": cluster | offers | {"rates": {"cpu": n + step}} for n in range(100)}
        return report(clusters, pools, accounts={"pay": {"cash_limit_per_month": 1}})

    page = to_markdown(explain(fleet(1), fleet(2)))

    assert len(page.encode()) < 65_536
    assert "100 clusters" in page
    assert "ceiling on hourly spend" in page
