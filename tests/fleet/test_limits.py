"""Large fleets load, and those over a size limit are refused."""

import json

import pytest

from autoscaler.fleet import check_fleet, includes
from tests.support.fleets import grant

TOP = "version: 1\ngithub: {url: 'https://github.com/example-org'}\n"


def sized(clusters=1, pools=1, pool=None, **sections):
    """Every pool is offered everywhere."""
    sections |= {
        "defaults": {"pool": {"resources": {"cpu": 1}} | (pool or {}), "cluster": {"offers": [{}]}},
        "clusters": {f"c{n}": {} for n in range(clusters)},
        "pools": {f"p{n}": {} for n in range(pools)},
    }
    return TOP + "".join(f"{key}: {json.dumps(value)}\n" for key, value in sections.items())


def tenfold(levels):
    lists = (f"x-{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(levels))
    return "".join(lists)


def refusal(text, file="fleet.yaml"):
    (problem,) = check_fleet(text.encode(), str(file)).problems
    return problem.message


def test_100_clusters_may_offer_200_pools_each():
    fleet = check_fleet(sized(100, 200).encode(), "fleet.yaml").require()

    assert sum(map(len, fleet.terms.values())) == 20_000


TOO_LARGE = {
    "501 clusters": sized(clusters=501),
    "1,001 pools": sized(pools=1001),
    "100,500 offers": sized(201, 500),
    "501 accounts": sized(accounts={f"a{n}": {} for n in range(501)}),
    "1,001 grants": f"x-g: &g {grant(1)}\naccounts: {{a: {{grants: [{'*g, ' * 1001}]}}}}",
    "over 3,000,000 values": sized(pools=1000, pool={"tags": ["t"] * 3000}),
}


@pytest.mark.parametrize("words", TOO_LARGE)
def test_a_fleet_that_is_too_large(words):
    assert words in refusal(TOO_LARGE[words])


BOMBS = {
    "long text": f"x-0: &a0 {'x' * 100_000}\n" + tenfold(4),
    "long key": f"x-0: &a0\n  ? {'x' * 100_000}\n  : 1\n" + tenfold(4),
    "merges": f"x-0: &a {dict.fromkeys(range(1000), 1)}\nx-1: {{<<: [{'*a, ' * 1000}]}}",
}


@pytest.mark.parametrize("kind", BOMBS)
def test_aliases_count_for_all_that_they_copy(kind):
    assert "expands to over" in refusal(BOMBS[kind])


@pytest.mark.parametrize("nest", ["- " * 5000, "[a, " * 5000, "- " * 41], ids=len)
def test_deep_nesting(nest):
    assert "nested" in refusal(f"a:\n  {nest}")


@pytest.fixture
def including(tmp_path):
    def including(parts, pattern="*.yaml"):
        for number, text in enumerate(parts):
            (tmp_path / f"{number}.yaml").write_text(text)
        return refusal(f"{sized()}include: ['{pattern}']", tmp_path / "fleet.yaml")

    return including


def test_included_files_share_one_budget_of_values(including):
    assert "expands to over" in including([f"x-0: &a0 {'x' * 20_000}\n" + tenfold(3)] * 10)


def test_the_number_of_files(including):
    assert "over 1000 files" in including(["pools:"] * 1000)


def test_the_depth_of_includes(including):
    assert "nested over 20" in including([f"include: {n + 1}.yaml" for n in range(30)], "0.yaml")


def test_the_size_of_one_file(including):
    assert "over 4 MiB" in including(["#" * (includes.MAX_FILE_BYTES + 1)])


def test_the_size_of_all_files(including, monkeypatch):
    monkeypatch.setattr(includes, "MAX_TOTAL_BYTES", 2500)

    assert "files are over" in including(["pools:".ljust(1000)] * 3)
