"""The warnings about a render that would install, move or upgrade ARC."""

import pytest
from ruamel.yaml import YAML

from autoscaler.fleet.schema.arc import DEFAULT_ARC_VERSION
from autoscaler.gitops.argo import change_notes
from autoscaler.gitops.folder import Folder
from autoscaler.manifests import to_yaml
from tests.gitops.argo.fleets import Rendered
from tests.support.fleets import make_fleet

SETS = "argocd/clusters.yaml"


def sets_in(folder):
    return list(YAML(typ="safe").load_all(folder / SETS))


def is_arc(item):
    return item["metadata"]["name"] == "autoscaler-arc"


@pytest.fixture
def render(tmp_path):
    (tmp_path / "argocd").mkdir()

    def notes(**clusters):
        files = Rendered(make_fleet(clusters)).files
        found = list(change_notes(tmp_path, files))
        (tmp_path / SETS).write_text(files[SETS])
        return found

    return notes


def test_a_cluster_is_warned_of_once_when_it_first_gets_arc(render):
    (first,) = render(a={}, b={"skip": "arc"})
    assert first.startswith(f"on a, Argo CD will install ARC {DEFAULT_ARC_VERSION}")
    assert render(a={}, b={"skip": "arc"}) == []

    (later,) = render(a={}, b={}, c={})

    assert later.startswith("on b, c, Argo CD will install")


@pytest.mark.parametrize(("version", "count"), [("0.14.9", 0), ("0.15.0", 1)])
def test_one_cluster_moves_to_another_version_and_a_minor_one_is_noted(
    render, tmp_path, version, count
):
    render(a={}, b={})

    notes = render(a={"arc": {"version": version}}, b={})

    assert [note.split(", which")[0] for note in notes] == [
        "on a, Argo CD will move ARC to 0.15.0"
    ] * count
    (spec,) = (each["spec"] for each in sets_in(tmp_path) if is_arc(each))
    assert spec["template"]["spec"]["sources"][0]["targetRevision"] == "{{.version}}"
    elements = spec["generators"][0]["list"]["elements"]
    assert [each["version"] for each in elements] == [version, DEFAULT_ARC_VERSION]


def test_a_folder_with_one_version_for_all_clusters_is_understood(render, tmp_path):
    render(a={}, b={})
    sets = sets_in(tmp_path)
    (spec,) = (each["spec"] for each in sets if is_arc(each))
    spec["template"]["spec"]["sources"][0]["targetRevision"] = DEFAULT_ARC_VERSION
    for each in spec["generators"][0]["list"]["elements"]:
        del each["version"]
    (tmp_path / SETS).write_text(to_yaml(sets))

    (note,) = render(a={}, b={"arc": {"version": "0.15.1"}})

    assert note.startswith("on b, Argo CD will move ARC to 0.15.1")


def test_a_second_controller_is_warned_of(render):
    render(a={}, b={})

    (note,) = render(a={}, b={"arc": {"namespace": "other"}})

    assert note.startswith("on b, ARC gets another namespace")


@pytest.mark.parametrize(
    ("hub", "wanted"),
    [
        ({"namespace": "ci"}, ["the autoscaler moves from autoscaler to ci"]),
        ({"skip": "autoscaler"}, ["the autoscaler in autoscaler goes on running"]),
        ({"skip": "dashboards"}, []),
    ],
)
def test_an_autoscaler_that_is_left_behind_is_warned_of(tmp_path, hub, wanted):
    Folder(tmp_path, "render").write(Rendered(make_fleet()).files)

    notes = change_notes(tmp_path, Rendered(make_fleet(gitops={"hub": hub})).files)

    assert [note.split(",")[0] for note in notes] == wanted


@pytest.mark.parametrize("held", [b"<<<<<<< HEAD\n: [", b"\xff\xfe", b"- 1", b"a: 2026-13-45"])
def test_a_mangled_file_counts_as_none(render, tmp_path, held):
    (tmp_path / SETS).write_bytes(held)

    assert len(render(a={})) == 1
