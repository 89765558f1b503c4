import codecs
import json
import shutil

import pytest
from ruamel.yaml import YAML

from autoscaler.fleet import check_fleet, load_fleet
from tests.support.processes import autoscaler
from tests.support.programs import ROOT

TEXT = (ROOT / "examples/minimal.yaml").read_text()


def render(folder, *flags, env=None):
    return autoscaler("render", "fleet.yaml", *flags, cwd=folder, env=env)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    (folder / ".git").mkdir()
    (folder / "fleet.yaml").write_text(TEXT)
    return folder, render(folder, "--out", "out", env={"PYTHONHASHSEED": "1"})


@pytest.fixture
def folder(first, tmp_path):
    return shutil.copytree(first[0], tmp_path / "copy")


def test_the_smallest_fleet_renders_with_notes_on_what_it_lacks(first):
    _, done = first

    assert (done.returncode, done.stdout.startswith("Wrote out: ")) == (0, True)
    for words in ("Set gitops.repo_url", "set gitops.hub.image", "this folder is out in its"):
        assert words in done.stderr


def test_only_the_first_render_warns_that_arc_will_be_installed(first, folder):
    assert "will install ARC" in first[1].stderr
    assert "will install ARC" not in render(folder, "--out", "out").stderr


def test_a_file_as_windows_saves_it_gives_the_same_bytes_in_another_process(folder):
    saved = codecs.BOM_UTF16_LE + TEXT.replace("\n", "\r\n").encode("utf-16-le")
    (folder / "fleet.yaml").write_bytes(saved)

    render(folder, "--out", "again", env={"PYTHONHASHSEED": "2"})

    assert contents(folder / "again") == contents(folder / "out")


def test_check_finds_drift_and_render_removes_only_its_own_files(folder):
    (folder / "fleet.yaml").write_text(TEXT.replace("  lab:", "  shed:"))
    (mine := folder / "out/clusters/lab/notes.md").write_text("mine")
    before = contents(folder / "out")

    done = render(folder, "--out", "out", "--check", "--json")

    report = json.loads(done.stdout)
    assert (done.returncode, report["up_to_date"], report["violations"]) == (1, False, [])
    assert "clusters/shed/base/manifests.yaml" in report["missing"]
    assert "clusters/lab/base/manifests.yaml" in report["obsolete"]
    assert report["notes"]
    assert contents(folder / "out") == before
    assert render(folder, "--out", "out").returncode == 0
    assert list((folder / "out/clusters/lab").iterdir()) == [mine]


def test_a_violation_is_printed_and_nothing_is_written(folder):
    (folder / "fleet.yaml").write_text(TEXT + "    image: runner:latest\n")
    before = contents(folder / "out")

    done = render(folder, "--out", "out")

    assert done.returncode == 1
    assert "against the policy: the runner_pod of pool linux on lab" in done.stderr
    assert contents(folder / "out") == before


def test_the_hub_gets_every_included_file(tmp_path):
    shutil.copytree(ROOT / "examples/large", tmp_path / "large")
    assert autoscaler("render", "large/fleet.yaml", "--out", "out", cwd=tmp_path).returncode == 0
    (held,) = YAML(typ="safe").load_all(tmp_path / "out/hub/autoscaler-inputs/manifests.yaml")
    for name, text in held["data"].items():
        (tmp_path / name).write_text(text)

    mounted, written = (load_fleet(tmp_path / path) for path in ("fleet.yaml", "large/fleet.yaml"))

    assert (mounted.pools, mounted.clusters) == (written.pools, written.clusters)


def test_stock_arc_has_a_folder_of_its_own(folder):
    assert render(folder, "--stock-arc", "--out", "stock").returncode == 0
    assert b"gha-runner-scale-set" in b"".join(contents(folder / "stock").values())

    for flags in (["--out", "stock"], ["--stock-arc", "--out", "out"]):
        done = render(folder, *flags)
        assert (done.returncode, "Choose another folder" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "Give --out DIR, or --cluster NAME"),
        (["--cluster", "lab", "--check"], "takes no other option"),
        (["--out", "fleet.yaml"], "Choose another folder"),
    ],
)
def test_mistakes(folder, flags, words):
    done = render(folder, *flags)

    assert (done.returncode, words in done.stderr) == (2, True)


def test_the_example_is_valid_and_its_rendered_folder_is_current():
    path = ROOT / "examples/gitops/fleet.yaml"
    command = "render examples/gitops/fleet.yaml --out argocd/example"

    done = autoscaler(*command.split(), "--check", cwd=ROOT)

    assert check_fleet(path.read_bytes(), str(path)).problems == ()
    assert done.returncode == 0, f"run 'autoscaler {command}'"
