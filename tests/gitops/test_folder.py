"""Writing generated files into a folder that holds other files too."""

import pytest

from autoscaler.errors import UserError
from autoscaler.gitops.folder import Drift, Folder, Seed


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def folder(out):
    folder = Folder(out, "render")
    folder.write({"a/one.yaml": "1\n", "b/c/two.yaml": "2\n"})
    return folder


def test_it_removes_only_what_it_wrote(folder, out):
    (out / "a/mine.yaml").write_text("mine")

    assert folder.write({}).obsolete == ["a/one.yaml", "b/c/two.yaml"]
    assert sorted(path.name for path in out.rglob("*")) == [".render-files", "a", "mine.yaml"]


def test_it_replaces_no_file_of_someone_elses_and_then_writes_nothing(folder, out):
    (out / "mine.yaml").write_text("mine")

    with pytest.raises(UserError, match="was not written by this command"):
        folder.write({"a/one.yaml": "new", "mine.yaml": "ours"})

    assert [(out / name).read_text() for name in ("mine.yaml", "a/one.yaml")] == ["mine", "1\n"]


def test_drift_is_named_and_nothing_is_touched(folder, out):
    (out / "a/one.yaml").write_text("edited")

    drift = folder.drift({"a/one.yaml": "1\n", "new.yaml": ""})

    assert drift == Drift(["new.yaml"], ["a/one.yaml", ".render-files"], ["b/c/two.yaml"])
    assert (out / "a/one.yaml").read_text() == "edited"


def test_a_checkout_on_windows_has_not_drifted(folder, out):
    for path in out / "a/one.yaml", out / ".render-files":
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))

    assert not folder.drift({"a/one.yaml": "1\n", "b/c/two.yaml": "2\n"})


def test_a_seed_is_left_to_its_editor_while_it_fits(folder, out):
    files = {"image": Seed("runner:1", lambda text: text.startswith("runner:"))}
    folder.write(files)
    (out / "image").write_text("runner:2")
    assert not folder.write(files)

    (out / "image").write_text("other:2")
    assert folder.write(files).changed == ["image"]
    assert (out / "image").read_text() == "runner:1"


@pytest.mark.parametrize("line", ["../kept", "link/kept", "ABSOLUTE", ".git/kept"])
def test_the_list_cannot_reach_out_of_the_folder(folder, out, line):
    (out / ".git").mkdir()
    for place in out.parent, out / ".git":
        (place / "kept").write_text("kept")
    (out / "link").symlink_to(out.parent)
    (out / ".render-files").write_text(line.replace("ABSOLUTE", str(out.parent / "kept")))

    with pytest.raises(UserError, match="is a link, or lies outside"):
        folder.write({})

    assert (out.parent / "kept").exists()
    assert (out / ".git/kept").exists()


def test_a_file_in_place_of_the_folder_is_a_mistake(out):
    out.write_text("")

    with pytest.raises(UserError, match="Choose another folder"):
        Folder(out, "render").write({"a": ""})
