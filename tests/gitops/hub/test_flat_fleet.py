"""Flattening a fleet's files into one ConfigMap."""

import pytest

from autoscaler.errors import UserError
from autoscaler.fleet import check_fleet
from autoscaler.fleet.includes import Inputs
from autoscaler.gitops.hub.flat_fleet import flat_fleet
from tests.support.helm import project
from tests.support.programs import ROOT

HEAD = "version: 1\ngithub: {url: 'https://github.com/o'}\nclusters: {c: {offers: [{}]}}\n"


def pool(name):
    return f"pools: {{{name}: {{resources: {{cpu: 1}}}}}}\n"


def read(main):
    inputs = Inputs()
    report = check_fleet(inputs.read(main), str(main), inputs)
    sources = {
        p.relative_to(main.parent).as_posix(): b.decode() for p, b in inputs.contents.items()
    }
    return report, sources


def assert_same_when_mounted(main, mount):
    written, sources = read(main)

    project(mount, flat_fleet(sources))

    mounted, _ = read(mount / "fleet.yaml")
    assert mounted.require() == written.require()
    assert list(mounted.fleet.pools) == list(written.fleet.pools)


def test_the_large_example_means_the_same(tmp_path):
    assert_same_when_mounted(ROOT / "examples/large/fleet.yaml", tmp_path)


@pytest.mark.parametrize(
    "main",
    [
        pytest.param(f"{HEAD}include:\n- z/*.yaml\n- fleet.yaml\n", id="block"),
        pytest.param(f"x-include: &i [z/*.yaml, fleet.yaml]\n{HEAD}include: *i\n", id="alias"),
        pytest.param(f"'include': &i [z/*.yaml, fleet.yaml]\n{HEAD}x-again: *i\n", id="anchor"),
        pytest.param(
            f"\ufeff# é include\n---\n{HEAD}include: '**/*.yaml'\n".replace("\n", "\r\n"),
            id="windows",
        ),
        pytest.param("{" + HEAD.replace("\n", ", ") + '"include":["z/*.yaml"]}', id="flow"),
        pytest.param(f" {HEAD}include: z/*.yaml".replace("\n", "\n "), id="indented"),
    ],
)
def test_includes_mean_the_same_however_they_are_written(tmp_path, main):
    files = {
        "prod.yaml": main,
        "z/a b.yaml": "include: [deep/*.yaml]\n" + pool("a"),
        "z/a-b.yaml": "# to include later\n" + pool("b"),
        "z/deep/é.yaml": pool("c"),
        "fleet.yaml": pool("d"),
    }
    for path, text in files.items():
        (tmp_path / "git" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "git" / path).write_text(text)

    assert_same_when_mounted(tmp_path / "git/prod.yaml", tmp_path / "mount")


def test_an_include_that_is_merged_in_is_refused():
    sources = {"fleet.yaml": f"{HEAD}<<: {{include: a.yaml}}\n", "a.yaml": pool("a")}

    with pytest.raises(UserError, match="Write it at the top level"):
        flat_fleet(sources)


def test_a_pool_that_names_no_image_still_follows_releases_on_the_hub(tmp_path):
    (tmp_path / "pools.yaml").write_text(pool("p"))
    (main := tmp_path / "fleet.yaml").write_text(f"{HEAD}include: pools.yaml\n")

    project(tmp_path / "mount", flat_fleet(read(main)[1]))

    assert read(tmp_path / "mount/fleet.yaml")[0].require().pools["p"].follows_releases
