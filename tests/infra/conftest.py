"""The fixture that gives each `infra` test a fleet file and a work folder."""

import pytest

from tests.infra.rig import Project
from tests.support.programs import ROOT
from tests.support.tofu import tofu_settings


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder for a fleet file, on a machine where the provider `toy` is installed."""
    package = tmp_path / "site/toy-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[autoscaler.providers]\ntoy = tests.infra.rig:Toy\n")
    monkeypatch.syspath_prepend(package.parent)
    for name, value in (tofu_settings() | {"PYTHONPATH": f"{ROOT}:{package.parent}"}).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "project").mkdir()
    return Project(tmp_path / "project")
